"""Times the workload under each runner, with an empty kernel cache and then a full one."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.runner.running import KERNELGATE, PYTEST, ROOT, python
from kernelgate.toolchains import TOOLCHAINS

ROWS = ("pytest", "process", "xdist", "loadgroup", "kernelgate")

_FOLDER = ROOT / "benchmarks/runner/workload"
_USUAL, _CHECKED = str(_FOLDER / "test_usual.py"), str(_FOLDER / "test_checked.py")
_CASES = 160
_IMPORT = ("-c", "import benchmarks.runner.workload.kernels")

Runner = Callable[[Mapping[str, str]], float]


def table(rows: Sequence[str], workers: int, scratch: Path) -> Iterator[str]:
    # This also writes the bytecode, and fills the caches that are not the kernels'.
    listing = [*PYTEST, *KERNELGATE, "--collect-only", _USUAL, _CHECKED]
    listed = python(listing, _caches(scratch, "import")).output.split()
    cases = [str(_FOLDER / case) for case in listed if case.startswith("test_usual.py::")]
    parallel = f"-n{workers}"
    ours = (*KERNELGATE, f"--kernelgate={scratch}/run.jsonl", "--kernelgate-require=run", parallel)
    ours += ("-o", "kernelgate_preload=torch tilelang", "-o", "kernelgate_independent=true")
    runners: dict[str, tuple[str, Runner]] = {
        "pytest": ("`pytest`", partial(_pytest, [_USUAL])),
        "process": (f"a process per case, {workers} at a time", partial(_each, workers, cases)),
        "xdist": (f"`pytest -n {workers}`", partial(_pytest, [_USUAL, parallel])),
        "loadgroup": (
            f"`pytest -n {workers} --dist loadgroup`, one group a kernel",
            partial(_pytest, [_USUAL, parallel, "--dist=loadgroup"]),
        ),
        "kernelgate": ("kernelgate, all checks on", partial(_pytest, [_CHECKED, *ours])),
    }
    yield "| how | cold | warm |\n| --- | --- | --- |"
    for row in rows:
        label, runner = runners[row]
        cold = runner(caches := _caches(scratch, row))
        warm = None if row == "process" else runner(caches)
        yield f"| {label} | {cold:.1f} s | {f'{warm:.1f} s' if warm else ''} |"
        if warm and row == "pytest":
            startup = python(_IMPORT, caches).seconds
            bound = f"{(cold - warm) / workers + startup:.1f} s | {startup:.1f} s"
            yield f"| lower bound: `pytest`'s compiles / {workers}, plus one import | {bound} |"


def _caches(scratch: Path, row: str) -> dict[str, str]:
    """Give the row its own kernel cache. tvm-ffi's cache holds no kernel, and is shared."""
    variables = TOOLCHAINS["tilelang"].cache_environment(scratch / row)
    return {name: value for name, value in variables.items() if name.startswith("TILELANG")}


def _pytest(args: Sequence[str], caches: Mapping[str, str]) -> float:
    return python([*PYTEST, *args], caches, f"{_CASES} passed").seconds


def _each(workers: int, cases: Sequence[str], caches: Mapping[str, str]) -> float:
    began = time.monotonic()
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(lambda case: python([*PYTEST, case], caches, "1 passed"), cases))
    return time.monotonic() - began
