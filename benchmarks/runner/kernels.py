"""The workload of kernels under each way of running it, with an empty cache and then a full one."""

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

Way = Callable[[Mapping[str, str]], float]


def table(rows: Sequence[str], workers: int, scratch: Path) -> Iterator[str]:
    # This also writes the bytecode, and fills the caches that are not the kernels'.
    listing = [*PYTEST, *KERNELGATE, "--collect-only", _USUAL, _CHECKED]
    listed = python(listing, _caches(scratch, "import")).output.split()
    cases = [str(_FOLDER / case) for case in listed if case.startswith("test_usual.py::")]
    spread = f"-n{workers}"
    ours = (*KERNELGATE, f"--kernelgate={scratch}/run.jsonl", "--kernelgate-require=run", spread)
    ours += ("-o", "kernelgate_preload=torch tilelang", "-o", "kernelgate_independent=true")
    ways: dict[str, tuple[str, Way]] = {
        "pytest": ("`pytest`", partial(_pytest, [_USUAL])),
        "process": (f"a process per case, {workers} at a time", partial(_each, workers, cases)),
        "xdist": (f"`pytest -n {workers}`", partial(_pytest, [_USUAL, spread])),
        "loadgroup": (
            f"`pytest -n {workers} --dist loadgroup`, one group a kernel",
            partial(_pytest, [_USUAL, spread, "--dist=loadgroup"]),
        ),
        "kernelgate": ("kernelgate, all checks on", partial(_pytest, [_CHECKED, *ours])),
    }
    yield "| how | cold | warm |\n| --- | --- | --- |"
    for row in rows:
        label, way = ways[row]
        cold = way(caches := _caches(scratch, row))
        warm = None if row == "process" else way(caches)
        yield f"| {label} | {cold:.1f} s | {f'{warm:.1f} s' if warm else ''} |"
        if warm and row == "pytest":
            one = python(_IMPORT, caches).seconds
            floor = f"{(cold - warm) / workers + one:.1f} s | {one:.1f} s"
            yield f"| floor: the compiles of `pytest` / {workers}, plus one import | {floor} |"


def _caches(scratch: Path, row: str) -> dict[str, str]:
    """tvm-ffi's cache holds no kernel, and is common to the rows."""
    variables = TOOLCHAINS["tilelang"].cache_environment(scratch / row)
    return {name: value for name, value in variables.items() if name.startswith("TILELANG")}


def _pytest(args: Sequence[str], caches: Mapping[str, str]) -> float:
    return python([*PYTEST, *args], caches, f"{_CASES} passed").seconds


def _each(workers: int, cases: Sequence[str], caches: Mapping[str, str]) -> float:
    began = time.monotonic()
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(lambda case: python([*PYTEST, case], caches, "1 passed"), cases))
    return time.monotonic() - began
