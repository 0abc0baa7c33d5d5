"""The cost of a case that does nothing."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.runner.running import KERNELGATE, PYTEST, python

_EACH = 500
#: Larger runs only show how ours grows.
_COMPARED = 10_000
_MODULE = f"import pytest\n@pytest.mark.parametrize('n', range({_EACH}))\ndef test_it(n): pass\n"


def table(counts: Sequence[int], workers: int, scratch: Path) -> Iterator[str]:
    yield f"| tests | `pytest -n {workers}` | kernelgate |\n| --- | --- | --- |"
    ours = [*KERNELGATE, f"--kernelgate={scratch}/trivial.jsonl", "-o", "kernelgate_preload="]
    for count in counts:
        (folder := scratch / f"trivial{count}").mkdir(exist_ok=True)
        for number in range(count // _EACH):
            (folder / f"test_{number}.py").write_text(_MODULE)
        args = [*PYTEST, f"-n{workers}", f"--rootdir={folder}", str(folder)]
        theirs = _cell(args, count) if count <= _COMPARED else ""
        yield f"| {count:,} | {theirs} | {_cell([*args, *ours], count)} |"


def _cell(args: Sequence[str], count: int) -> str:
    run = python(args, {}, f"{count} passed")
    return f"{run.seconds:.1f} s, {run.memory / 2**30:.1f} GiB"
