"""The GPU time that two stages save: all the tests on a GPU, against the cases that are chosen.

python /path/to/benchmarks/second_stage.py OLD NEW [--with PIN]... [--keep DIR] -- PYTEST_ARGS

Run it in the library's source folder, on a GPU. Every run has a new env, and so empty kernel
caches; the install is not timed. The two sides run at once, so give `-n` half of the cores.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from no_gpu import HIDDEN

from kernelgate.envs.session import only
from kernelgate.gate import compare
from kernelgate.gate.stages import join_stages
from kernelgate.records import Record, read_record
from kernelgate.records.outcomes import Phase, Require


def run_sides(
    name: str, options: argparse.Namespace, variables: dict[str, str], *more: str
) -> list[Record]:
    def run(side: str) -> Path:
        (folder := options.keep / f"{name}-{side}").mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-m", "kernelgate", "run", getattr(options, side)]
        command += [f"--results={folder}", f"--env-folder={options.scratch}/{name}-{side}"]
        command += [*(f"--with={each}" for each in options.added), "--", *more, *options.args]
        with (folder / "log").open("w") as log:
            subprocess.run(command, env=os.environ | variables, stdout=log, stderr=log)
        return next(folder.glob("*.jsonl"), None) or sys.exit((folder / "log").read_text()[-2000:])

    with ThreadPoolExecutor() as pool:
        records = {path: read_record(path) for path in pool.map(run, ("old", "new"))}
    seconds = sum(
        path.stat().st_mtime - datetime.fromisoformat(record.run.started).timestamp()
        for path, record in records.items()
    )
    cases = [case for record in records.values() for case in record.cases]
    compiles = sum(case.seconds.get(Phase.COMPILE, 0) for case in cases)
    rest = sum(sum(case.seconds.values()) for case in cases) - compiles
    print(
        f"{name}: {len(cases) // 2} cases a side. The two runs add up to {seconds:.1f} s; "
        f"their cases to {compiles:.1f} s of compiles, and {rest:.1f} s of the rest",
        flush=True,
    )
    return list(records.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old")
    parser.add_argument("new")
    parser.add_argument("--with", dest="added", action="append", default=[], metavar="PIN")
    parser.add_argument("--keep", type=Path, help="a folder for the records and the logs")
    parser.add_argument("args", nargs="+", metavar="PYTEST_ARGS")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.scratch, options.keep = folder, options.keep or Path(folder, "results")
        verdict = compare(*run_sides("all", options, {})).verdict
        first = compare(*run_sides("first", options, HIDDEN), Require.COMPILE)
        second = compare(*run_sides("second", options, {}, only(first.gpu_cases.cases, folder)))
        print(f"all: {verdict.name}; two stages: {join_stages(first, second).verdict.name}")


if __name__ == "__main__":
    main()
