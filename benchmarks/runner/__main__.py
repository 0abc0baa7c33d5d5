"""python -m benchmarks.runner [ROW...], from the checkout, with TileLang and a Hopper GPU."""

import argparse
import os
import platform
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks.runner import faults, kernels
from kernelgate.machine.hardware import find_device

_ROWS = (*kernels.ROWS, "faults")


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(_ROWS)} (all)")
    parser.add_argument("-n", "--workers", type=int, default=cores)
    options = parser.parse_args()
    rows, workers, device = options.rows or _ROWS, options.workers, find_device()
    if unknown := set(rows) - set(_ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    if not (device and device.arch == "sm_90a"):
        parser.error("the benchmark needs a Hopper GPU")
    packages = ("pytest", "pytest-xdist", "torch", "tilelang")
    software = ", ".join(f"{name} {version(name)}" for name in packages)
    print(f"{device.model}, {cores} cores, Python {platform.python_version()}, {software}\n")
    with tempfile.TemporaryDirectory() as folder:
        if chosen := [row for row in rows if row in kernels.ROWS]:
            for line in kernels.table(chosen, workers, Path(folder)):
                print(line, flush=True)
        if "faults" in rows:
            print(f"\n{faults.measure(Path(folder))}")


if __name__ == "__main__":
    main()
