"""python -m benchmarks.runner [ROW...], from the checkout, with TileLang and a Hopper GPU."""

import argparse
import itertools
import os
import platform
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks.runner import faults, kernels, trivial
from kernelgate.machine.hardware import find_device

_COUNTS = {"10k": 10_000, "100k": 100_000}
_ROWS = (*kernels.ROWS, "faults", *_COUNTS)


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(_ROWS)} (all)")
    parser.add_argument("-n", "--workers", type=int, default=cores)
    options = parser.parse_args()
    rows, workers, device = options.rows or _ROWS, options.workers, find_device()
    if unknown := set(rows) - set(_ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    if set(rows) - set(_COUNTS) and not (device and device.arch == "sm_90a"):
        parser.error(f"without a Hopper GPU, only {' and '.join(_COUNTS)} can run")
    names = ["pytest", "pytest-xdist", *(["torch", "tilelang"] if set(rows) - set(_COUNTS) else [])]
    software = ", ".join(f"{name} {version(name)}" for name in names)
    gpu = device.model if device else "no GPU"
    print(f"{gpu}, {cores} cores, Python {platform.python_version()}, {software}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        chosen = [row for row in rows if row in kernels.ROWS]
        counts = [_COUNTS[row] for row in rows if row in _COUNTS]
        tables = (
            chosen and kernels.table(chosen, workers, scratch),
            "faults" in rows and faults.table(scratch),
            counts and trivial.table(counts, workers, scratch),
        )
        for table in filter(None, tables):
            for line in itertools.chain([""], table):
                print(line, flush=True)


if __name__ == "__main__":
    main()
