"""How long a large report takes to write and to open. The records are SYNTHETIC.

python -m benchmarks.report [--envs 50] [--cases 2000] [--keep DIR]
"""

import argparse
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import sync_playwright

from kernelgate.records import Case, Identity, RecordWriter, Run
from kernelgate.records.model import ErrorMap, KernelFacts, PlanLine, Timing
from kernelgate.records.outcomes import Outcome

CASES_A_KERNEL = 5
TIMED = 10
#: The shares of a version's cases that fail, and of its kernels that spill.
FAILING, SPILLING = 0.03, 0.01
GPU = "Synthetic GPU"


def made_up_cases(version: int, count: int) -> Iterator[Case]:
    """The cases of one version. Every kernel's machine code differs from the last version's."""
    draw = random.Random(version)
    for number in range(count):
        kernel, size = divmod(number, CASES_A_KERNEL)
        if not size:
            local = 64 * (draw.random() < SPILLING)
            registers, digest = draw.randint(32, 168), f"{draw.getrandbits(32):08x}"
            code = KernelFacts(
                f"k{kernel}", registers, local, mma=8, loads={"16": 4}, digest=digest
            )
        case = Case(
            f"tests/test_synthetic_{kernel % 10}.py::test_tails[kernel={kernel}-rows={size}]",
            Outcome.PASSED,
            "sm_90a",
            {
                "launch": round(draw.random(), 3),
                "compile": round(4 * draw.random() * (not size), 3),
            },
            bound_used=round(draw.random(), 4),
            code=(code,),
        )
        if number < TIMED:
            case = replace(case, timing=(Timing("launch", draw.gauss(100, 4), 1.5, 50, GPU),))
        elif draw.random() < FAILING:
            outcome = draw.choice([Outcome.WRONG, Outcome.HANG, Outcome.COMPILE_ERROR])
            drawn = ErrorMap((256, 129), "y", (0, 1), (64, 64), ("..#",) * 4)
            case = replace(case, outcome=outcome, message=f"made up: {draw.random()}\n" * 8)
            case = replace(case, error_map=drawn if outcome is Outcome.WRONG else None)
        yield case


def write_records(folder: Path, envs: int, count: int) -> None:
    """Write records of one toolchain and GPU, so that every pair has every case in common."""
    for version in range(envs):
        packages = {f"package-{n}": f"1.{version * n // 100}" for n in range(200)}
        toolchain, env = Identity("synthetic", f"1.{version}"), f"synthetic-1.{version}"
        run = Run(env, toolchain=toolchain, gpu=GPU, arch="sm_90a", target="sm_90a")
        cases = list(made_up_cases(version, count))
        path = folder / f"{env}.jsonl"
        with closing(RecordWriter(path, replace(run, packages=packages))) as writer:
            writer.plan(PlanLine(tuple(case.id for case in cases)))
            for case in cases:
                writer.add(case)


def time_writing(folder: Path) -> None:
    command = [sys.executable, "-m", "kernelgate", "report", str(folder), f"--output={folder}"]
    began = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    took, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"kernelgate report: {took:.1f} s ({used.ru_utime + used.ru_stime:.1f} s of CPU)")
    print(f"peak memory: {used.ru_maxrss >> 10} MiB")
    print(f"index.html: {(folder / 'index.html').stat().st_size / 2**20:.1f} MiB")


def time_opening(index: Path) -> None:
    """Print the median of five times from the request to the first frame of each finished view."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for view in ("matrix", "cases", "compare", "speed"):
            times = []
            for _ in range(5):
                with browser.new_context(offline=True) as context:
                    page = context.new_page()
                    page.goto(f"{index.as_uri()}#view={view}")
                    page.wait_for_selector("body[data-ready]")
                    frame = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
                    times.append(page.evaluate(f"{frame}.then(() => performance.now())") / 1000)
            print(f"opening the {view} view: {statistics.median(times):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", type=int, default=50)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--keep", type=Path, help="leave the records and the report here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        print(f"{options.envs} synthetic envs of {options.cases:,} cases")
        write_records(folder, options.envs, options.cases)
        time_writing(folder)
        time_opening(folder / "index.html")


if __name__ == "__main__":
    main()
