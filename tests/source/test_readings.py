"""A unit's reading is used again only for callers that give the same constructs."""

from kernelgate.source.constructs import constructs
from kernelgate.source.program import Program
from kernelgate.source.reach import Outlines

SOURCE = """
import tilelang.language as T
@T.macro
def fold(values): T.reduce_sum(values, values)
@T.macro
def fixed(): T.sync_threads()
@T.prim_func
def shared(): fixed(), fold(T.alloc_shared((8,), "float32"))
@T.prim_func
def fragment(): fixed(), fold(T.alloc_fragment((8,), "float32"))
"""


def test_a_helper_is_read_again_if_its_callers_differ(tmp_path):
    (path := tmp_path / "kernels.py").write_text(SOURCE)
    outlines, readings = Outlines(Program(lambda name: []), "tilelang"), {}
    named = {each.name: each for each in outlines.program.read(path).children.values()}
    reached = [outlines.reach([named[name]]) for name in ("shared", "fragment")]
    first, second = (constructs(outlines, units, str, readings) for units in reached)
    assert [first, second] == [constructs(outlines, units, str) for units in reached]
    assert first[named["fold"]] != second[named["fold"]]
    assert first[named["fixed"]] is second[named["fixed"]]
