"""Measures `kernelgate fuzz`: its rate, the share that compiles, reductions and rediscoveries.

    python benchmarks/fuzz.py [--seconds 60] [--together] [--results DIR] [ENV[:WORKERS]...]

Any other `--option=value` goes to `kernelgate fuzz`. The envs run in turn, each on all cores unless
it names its workers. A reduction is timed only where a program fails, so `--rediscover` on an old
release gives the most.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from kernelgate.records.outcomes import Outcome

ENVS = ("triton-3.6.0", "tilelang-0.1.16", "cutlass-dsl-4.9.0")
#: Only a program that has compiled can end so. A hang or a crash may be the compiler's own.
BUILT = (Outcome.PASSED, Outcome.COMPILED, Outcome.WRONG, Outcome.FAULT)


def measure(text: str, results: Path, arguments: list[str]) -> dict[str, Any] | None:
    """The run's summary. None if the run gave no answer."""
    env, _, workers = text.partition(":")
    results.mkdir(parents=True, exist_ok=True)
    own = Path(tempfile.mkdtemp(prefix="run-", dir=results))
    command = [sys.executable, "-m", "kernelgate", "fuzz", env, "--seed=0", f"--results={own}"]
    command += [f"--workers={workers}"] * bool(workers)
    if (code := subprocess.run([*command, *arguments], stdout=sys.stderr).returncode) not in (0, 1):
        print(f"kernelgate fuzz {env} exited with {code}", file=sys.stderr)
        return None
    (path,) = own.glob("fuzz/*/summary.json")
    return json.loads(path.read_text())


def figures(summary: dict[str, Any]) -> dict[str, object]:
    outcomes, known = summary["outcomes"], summary["rediscovered"]
    total, built = sum(outcomes.values()), sum(outcomes.get(each, 0) for each in BUILT)
    failures = [each for group in summary["groups"].values() for each in group]
    reduced = [each for each in failures if each["reduced"] and each["repeats"]]
    times = [each["seconds"] for each in reduced]
    return {
        "env": summary["env"],
        "launched": "yes" if summary["launched"] else "no",
        "workers": summary["workers"],
        "seconds": summary["seconds"],
        "of search": summary["search_seconds"],
        "programs": total,
        "a minute of search": f"{60 * total / summary['search_seconds']:.0f}",
        "compile": f"{built / max(total, 1):.1%}",
        "reduced": f"{len(reduced)} of {len(failures)}",
        "median reduction": f"{statistics.median(times):.0f} s" if times else "none",
        "longest script": max((each["lines"] for each in reduced), default="none"),
        "with a control": sum(each["control"] for each in reduced),
        "listed wrong results met": f"{known['count']} of {known['listed']}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("envs", nargs="*", default=ENVS)
    parser.add_argument("--seconds", default="60")
    parser.add_argument("--together", action="store_true", help="run the envs at the same time")
    parser.add_argument("--results", type=Path, help="keep the findings in this folder")
    options, rest = parser.parse_known_args()
    arguments, at_once = [f"--seconds={options.seconds}", *rest], len(options.envs)
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor(at_once if options.together else 1) as pool,
    ):
        results = options.results or Path(scratch)
        summaries = list(pool.map(lambda env: measure(env, results, arguments), options.envs))
    if rows := [figures(each) for each in summaries if each]:
        for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
            print(f"| {' | '.join(map(str, cells))} |")
    sys.exit(0 if all(summaries) else 1)


if __name__ == "__main__":
    main()
