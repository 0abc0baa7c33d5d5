"""How fast a library's tests compile on a simulated GPU, and how well that predicts a real one.

python /path/to/benchmarks/no_gpu.py [--sample N] [--limit SECONDS] [--skip RUN]... -- PYTEST_ARGS

Run it in the library's source folder, with a Python that has the library and kernelgate. Each cold
run starts with an empty home folder, and so with empty kernel caches.
"""

import argparse
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import sampling

from kernelgate.machine.hardware import find_device
from kernelgate.records import Case, Record, read_record
from kernelgate.records.outcomes import Outcome, Phase

_CORES = len(os.sched_getaffinity(0))
HIDDEN = {"KERNELGATE_NO_GPU": "1", "CUDA_VISIBLE_DEVICES": ""}


@dataclass
class Resources:
    """Sampled, since the run's processes do not all report to their parents as they end."""

    cpu: dict[psutil.Process, float] = field(default_factory=dict)
    largest: int = 0

    def sample(self, root: psutil.Process) -> None:
        for each in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                self.cpu[each] = sum(each.cpu_times()[:2])
                self.largest = max(self.largest, each.memory_info().rss)


def run(name: str, home: Path, options: argparse.Namespace, env: dict[str, str]) -> Record:
    home.mkdir(exist_ok=True)
    homes = dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME"), str(home))
    path = options.keep / f"{name}.jsonl"
    command = [sys.executable, "-m", "pytest", "-p", "sampling", f"-n{_CORES}", "-q"]
    start, used = time.monotonic(), Resources()
    with path.with_suffix(".log").open("w") as log:
        process = psutil.Popen(
            [*command, *options.args, "--kernelgate", str(path)],
            env=os.environ | homes | env,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        while process.poll() is None and time.monotonic() - start < options.limit:
            with suppress(psutil.Error):
                used.sample(process)
                process.wait(1)
        seconds = time.monotonic() - start
        with suppress(psutil.NoSuchProcess):
            process.kill()  # Its workers end with it, and the record has every finished case.
        process.wait()
    record = read_record(path)
    print(f"{name}: {describe(record, seconds, used)}", flush=True)
    return record


def describe(record: Record, seconds: float, used: Resources) -> str:
    done = [case for case in record.cases if case.outcome is not Outcome.NOT_RUN]
    times = [sum(case.seconds.values()) for case in done]
    lines = [
        f"{len(done)} of {len(record.cases)} cases in {seconds:.1f} s, "
        f"{dict(Counter(case.outcome.value for case in done))}",
        f"{len(set[str]().union(*map(kernels, done)))} kernels, {sum(used.cpu.values()):.0f} s of "
        f"CPU, largest process {used.largest / 1e9:.1f} GB",
        f"cases / {_CORES} cores: {sum(times) / _CORES:.1f} s, longest {max(times or [0]):.1f} s",
    ]
    if compiles := sum(case.seconds.get(Phase.COMPILE, 0) for case in done) / _CORES:
        ratio = f"the run takes {seconds / compiles:.2f} times that"
        lines.append(f"compiles / {_CORES} cores: {compiles:.1f} s; {ratio}")
    built = (case.seconds for case in done if case.outcome is Outcome.COMPILED)
    if rest := [sum(each.values()) for each in built if Phase.COMPILE not in each]:
        median = f"median {1000 * statistics.median(rest):.0f} ms"
        lines.append(f"{len(rest)} cases with no new kernel: {median}, {sum(rest):.0f} s in all")
    return "\n  ".join(lines)


def kernels(case: Case) -> set[str]:
    return {digest for usage in (case.toolchains or {}).values() for digest in usage.kernels}


def agreement(real: Record, simulated: Record) -> str:
    """Of the cases that both runs reached."""
    twins = {c.id: c for c in simulated.cases if c.outcome is not Outcome.NOT_RUN}
    both = [case for case in real.cases if case.id in twins]
    launching = [c for c in both if any(u.launched for u in (c.toolchains or {}).values())]
    compiled = sum(twins[case.id].outcome is Outcome.COMPILED for case in launching)
    built, predicted = (set[str]().union(*map(kernels, each)) for each in (both, twins.values()))
    return (
        f"{compiled} of the {len(launching)} cases that launch a kernel are compiled; "
        f"{len(built & predicted)} of the GPU's {len(built)} kernels have the same digest"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=0, help="cases of each file (all)")
    parser.add_argument("--limit", type=float, default=math.inf, help="seconds for each run")
    parser.add_argument("--skip", choices=("warm", "gpu"), action="append", default=[])
    parser.add_argument("--keep", type=Path, help="a folder for the records and the logs")
    parser.add_argument("args", nargs="+", metavar="PYTEST_ARGS")
    options = parser.parse_args()
    # The processes of a stopped run may still be writing there.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        os.environ |= sampling.variables(folder, options.sample)
        options.keep = options.keep or folder
        options.keep.mkdir(parents=True, exist_ok=True)
        cold = run("cold", folder / "simulated", options, HIDDEN)
        if "warm" not in options.skip:
            run("warm", folder / "simulated", options, HIDDEN)
        if "gpu" not in options.skip and find_device():
            print(agreement(run("gpu", folder / "real", options, {}), cold))


if __name__ == "__main__":
    main()
