"""Triggers meet their construct however it is spelled, and not its near misses."""

import textwrap

import pytest

from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.triggers import Index, parse
from kernelgate.source.project import Project, cpp_constructs

TRIGGERS = {issue.id.removeprefix("tilelang-"): issue.trigger for issue in read_known_issues()}
KERNEL = """\
import tilelang.language as T
from tilelang.language import atomic_add as add
from . import helpers
from .helpers import *
def make(dtype, op, epilogue):
    @T.prim_func
    def main(x: T.Tensor((64, 64), "float32"), n: T.Tensor[(64,), T.int32]):
        with T.Kernel(1):
            tile, part = T.alloc_shared((64, 64), T.float), T.alloc_fragment((64, 64), "float32")
{}
"""
HELPERS = """\
from tilelang import language as L
@L.macro
def draw(n):
    return L.atomic_add(n[0], 1, return_prev=True)
@L.macro
def fold(values, out):
    L.reduce_sum(values, out)
"""
TICKET, STALE = "bound-atomic-replayed", "staged-buffer-stale-after-loop"
SLICE, ABSMAX = "fragment-slice-ignored", "integer-absmax-loses-sign"
PIPELINE = "for k in T.Pipelined(4, num_stages=2):\n T.copy(x, tile)\n T.copy(tile, part)\n"


@pytest.mark.parametrize(
    ("issue", "body", "place"),
    [
        (TICKET, "if n[0]:\n t = T.atomic_add(n[0], 1, return_prev=True)", "kernel.py:11"),
        (TICKET, "if n[0]:\n t = add(n[0], 1, return_prev=op)", "kernel.py:11"),
        (TICKET, "f = getattr(T, f'atomic_{op}')\nif n[0]:\n t = f(n[0], **op)", "kernel.py:12"),
        (TICKET, "if n[0]:\n t = helpers.draw(n)", "helpers.py:4"),
        (TICKET, "if n[0]:\n t = draw(n)", "helpers.py:4"),
        (TICKET, "if n[0]:\n epilogue(n)\nhelpers.later = draw", "helpers.py:4"),
        (TICKET, "t = draw(n)\nif t:\n n[t] = 1", None),
        (TICKET, "if n[0]:\n T.atomic_add(n[0], 1)", None),
        (TICKET, "if n[0]:\n T.atomic_add(n[0], 1, return_prev=False)", None),
        (TICKET, "import other\nif n[0]:\n other.atomic_add(n[0], return_prev=True)", None),
        ("atomic-repeated-by-guard", "n[draw(n)] = 1", "helpers.py:4"),
        ("atomic-repeated-by-guard", "t = draw(n)\nn[t] = 1", None),
        (STALE, PIPELINE + "T.copy(tile, x)", "kernel.py:10"),
        (STALE, PIPELINE + "T.copy(part, x)", None),
        (SLICE, "T.reduce_max(part[:, :9], n)", "kernel.py:10"),
        (SLICE, "some = part[:, :9]\nfold(some, n)", "helpers.py:7"),
        (SLICE, "fold(part[:, :], n)", None),
        (SLICE, "fold(tile[:, :9], n)", None),
        (ABSMAX, "T.reduce_absmax(n, n)", "kernel.py:10"),
        (ABSMAX, "T.reduce_absmax(T.alloc_fragment((8,), dtype), x)", "kernel.py:10"),
        (ABSMAX, "T.reduce_absmax(T.reshape(tile, (8, 512)), part)", None),
        ("butterfly-drops-threads", "T.reduce_sum(T.alloc_local((48,), dtype), n)", "kernel.py:10"),
        ("butterfly-drops-threads", "T.reduce_sum(part, n)", None),
        (
            "bulk-store-ignores-pitch",
            "T.copy(tile, T.StridedTensor((8, 8), (9, 1)))",
            "kernel.py:10",
        ),
        ("bulk-store-ignores-pitch", "T.copy(tile, x)", None),
        (
            "producer-ignores-break",
            "for k in T.serial(4):\n T.copy(x, tile)\n break",
            "kernel.py:11",
        ),
        ("producer-ignores-break", "for k in T.serial(4):\n T.copy(x, tile)", None),
        ("merge-in-while", "o = 'tl.enable_aggressive_shared_memory_merge'", None),
    ],
)
def test_a_trigger_meets_its_construct_only(tmp_path, issue, body, place):
    (package := tmp_path / "mine").mkdir()
    (package / "__init__.py").touch()
    (package / "helpers.py").write_text(HELPERS)
    text = KERNEL.format(textwrap.indent(body, " " * 12))
    (package / "kernel.py").write_text(text, encoding="utf-8-sig", newline="\r\n")
    project = Project([package / "kernel.py"], "tilelang")
    found = Index(project.sources(lambda file: file.name)).hits(TRIGGERS[issue])
    assert {each.place for each in found} == ({place} if place else set())


MODULES = {"triton": "triton.language", "cutlass": "cutlass", "tilelang": "tilelang.language"}
PARAMETER = """\
import {module} as L
import settings
@L.{decorator}
def main(p: L.{annotation}):
    L.op({arguments})
"""


@pytest.mark.parametrize(
    ("package", "decorator", "annotation", "arguments", "words", "meets"),
    [
        ("triton", "jit", "constexpr", "8, flatten=p", "flatten=True", True),
        ("triton", "jit", "constexpr", "8, p", "1:0", True),
        ("triton", "jit", "constexpr", "p", "size:uneven", True),
        ("triton", "jit", "constexpr", "8, flatten=False", "flatten=True", False),
        ("triton", "jit", "constexpr", "8, dim=-1", "!dim=-1", False),
        ("triton", "jit", "constexpr", "L.constexpr(0)", "0:0", True),
        ("triton", "jit", "constexpr", "8, flatten=bool(p)", "flatten=True", True),
        ("triton", "jit", "constexpr", "8, flatten=settings.FLAG", "flatten=True", True),
        ("triton", "jit", "tensor", "p", "0:computed type:bfloat16 rank:2 uses:load", True),
        ("cutlass", "kernel", "Constexpr", "8, flag=p", "flag=True", True),
        ("cutlass", "kernel", "Constexpr[int]", "p", "0:0 type:int32", True),
        ("cutlass", "kernel", "Constexpr", "p + 1", "uses:load", False),
        ("cutlass", "kernel", "Boolean", "8, flag=p", "flag=True", True),
        ("cutlass", "kernel", "Int32", "p", "0:0 type:int32", True),
        ("cutlass", "kernel", "Int32", "p", "type:uint32", False),
        ("cutlass", "kernel", "Int32", "p + 1", "uses:load", False),
        ("cutlass", "jit", "cute.TensorSSA", "p", "type:uint8 uses:load", True),
        ("tilelang", "prim_func", "int32", "p", "0:1 size:uneven", True),
        ("tilelang", "prim_func", "Tensor", "p", "0:global type:int8 rank:3", True),
        ("tilelang", "prim_func", "Tensor", "p", "0:alloc_shared", False),
        ("tilelang", "prim_func", "Tensor((8,), 'int8')", "p", "size:uneven", False),
        ("tilelang", "prim_func", "int32", "8, policy=L.Square", "policy=FullRow", False),
        ("tilelang", "macro", "Buffer", "p", "0:alloc_shared", True),
    ],
)
def test_an_annotation_rules_out_only_what_it_shows(
    tmp_path, package, decorator, annotation, arguments, words, meets
):
    text = PARAMETER.format(
        module=MODULES[package], decorator=decorator, annotation=annotation, arguments=arguments
    )
    (file := tmp_path / "kernel.py").write_text(text)
    index = Index(Project([file], package).sources(str))
    assert index.hits(["op"])
    assert bool(index.hits([f"op {words}"])) is meets


def test_cpp_is_read_without_its_comments_or_a_copy_of_cutlass(tmp_path):
    text = "#include <cutlass/cutlass.h>\n/* Sm90RowBroadcast\n*/\nusing A = Sm90RowBroadcast<0>;"
    (tmp_path / "mine.cu").write_text(text)
    (headers := tmp_path / "vendor/include/cutlass").mkdir(parents=True)
    (headers / "cutlass.h").write_text(text)
    index = Index([cpp_constructs([tmp_path], "cutlass", lambda file: file.name)])
    assert [each.place for each in index.hits(["Sm90RowBroadcast"])] == ["mine.cu:4"]


@pytest.mark.parametrize("text", ["", "in:if", "copy inn:if", "copy often", "copy !has:if", "a 0:"])
def test_a_misspelt_trigger_is_refused(text):
    with pytest.raises(ValueError, match="the trigger"):
        parse(text)
