"""A new silent bug that may touch a kernel which was only compiled is never UPGRADE."""

from dataclasses import replace
from datetime import date

import pytest

from kernelgate.gate import Verdict, compare
from kernelgate.gate.formats.text import describe
from kernelgate.gate.ranges import Status, judge
from kernelgate.gate.stages import further_cases, join_stages
from kernelgate.gate.waivers import Waiver
from kernelgate.records import Identity, schema
from kernelgate.records.known_issues import IssueKind, KnownIssue, LinkKind
from kernelgate.records.outcomes import Outcome, Require
from kernelgate.records.triggers import Construct, Source
from support.dsl import write_dsl
from support.stages import DSL, digest, real, sides, simulated

FIELDS = {"message": "m", "link_kind": LinkKind.NOT_REPORTED, "trigger": ("atomic_* in:if",)}
BUG = KnownIssue("i", "It repeats", DSL, ("x",), Outcome.WRONG, "c", versions=("4.8.0",), **FIELDS)
ATOMIC = Construct("atomic_add", frozenset({"in:if"}), "k.py", 7)


def built(name="a", kernel="a2", source=(ATOMIC,), whole=True, **fields):
    found = Source.of(DSL, [digest(kernel)], source)
    extra = {"sources": schema.dump([found if whole else replace(found, files=None)])}
    return replace(simulated(name, kernel, **fields), extra=extra)


def first_stage(new=None, issue=BUG, waivers=()):
    new = new or [built()]
    old = [simulated(each.id.removeprefix("t.py::"), "a") for each in new]
    return compare(*sides(old, new), Require.COMPILE, waivers, issues=[issue])


BETWEEN = replace(BUG, versions=("4.7.1", "4.9.0"), recorded=("4.7.0", "4.7.1", "4.9.0"))
WAIVER = Waiver("t.py::*", "checked", date.max, "known-bug")


@pytest.mark.parametrize(
    ("change", "verdict", "shown"),
    [
        ({}, "UNKNOWN", "k.py:7: It repeats (wrong: i)."),
        ({"issue": replace(BUG, outcome=Outcome.HANG)}, "UNKNOWN", "(hang: i)"),
        ({"issue": BETWEEN}, "UNKNOWN", "inherited from 4.7.1 and 4.9.0"),
        ({"issue": replace(BETWEEN, versions=("4.9.0",))}, "UPGRADE", "(wrong: i, on 4.9.0)"),
        ({"issue": replace(BUG, outcome=Outcome.COMPILE_ERROR)}, "UPGRADE", ""),
        ({"issue": replace(BUG, versions=("4.7.0", "4.8.0"))}, "UPGRADE", ""),
        ({"issue": replace(BUG, kind=IssueKind.PITFALL)}, "UPGRADE", ""),
        ({"issue": replace(BUG, targets=("gfx*",))}, "UPGRADE", ""),
        ({"issue": replace(BUG, trigger=())}, "UNKNOWN", "no trigger, so it may meet i."),
        ({"new": [built(kernel="a")]}, "UPGRADE", ""),
        ({"new": [built(source=[replace(ATOMIC, words=frozenset())])]}, "UPGRADE", ""),
        ({"new": [built(source=[])]}, "UNKNOWN", "is not known, so it may meet i."),
        ({"new": [built(kernel="a", source=[])]}, "UPGRADE", ""),
        (
            {"new": [built(source=[])], "issue": replace(BETWEEN, versions=("4.9.0",))},
            "UPGRADE",
            "",
        ),
        ({"new": [replace(built(), extra={"sources": [1, {"kernels": []}]})]}, "UNKNOWN", "known"),
        ({"new": [built(whole=False)]}, "UNKNOWN", "a source that the record has lost"),
        ({"new": [built(kernel="a"), built("b", whole=False)]}, "UNKNOWN", "k.py:7"),
        ({"waivers": [WAIVER]}, "UPGRADE", "Waived"),
        ({"waivers": [replace(WAIVER, outcome=None)]}, "UNKNOWN", "k.py:7"),
    ],
)
def test_a_compile_does_not_clear_a_new_silent_bug(change, verdict, shown):
    text = describe(first_stage(**change))
    assert (text.partition(":")[0], shown in text) == (verdict, True), text


def test_a_range_leaves_out_a_release_with_such_a_bug():
    pair = sides([simulated("a", "a")], [built()])
    old, new = (judge(each, pair, Require.COMPILE, issues=[BUG]) for each in pair)
    assert (old.status, new.status) == (Status.HOLDS, Status.UNJUDGED)
    assert "k.py:7" in new.reason


def test_a_toolchain_that_moves_under_another_subject_counts():
    pair = sides([simulated("a", "a")], [built()], toolchain=Identity("library", "1"))
    old, new = (
        replace(side, run=replace(side.run, packages={"nvidia-cutlass-dsl": version}))
        for side, version in zip(pair, ("4.7.0", "4.8.0"), strict=True)
    )
    assert compare(old, new, Require.COMPILE, issues=[BUG]).suspects == {digest("a2")}


@pytest.mark.parametrize(
    ("ran", "verdict"),
    [
        (real("a", "a2"), Verdict.UPGRADE),
        (real("a", "a2", "wrong"), Verdict.HOLD),
        (real("a", "a"), Verdict.UNKNOWN),
    ],
)
@pytest.mark.parametrize("source", [[ATOMIC], []])
def test_one_run_of_the_kernel_in_the_second_stage_clears_all_its_cases(ran, verdict, source):
    first = first_stage([built(source=source), built("b", source=source, seconds=1)])
    assert (first.verdict, first.awaits_only_gpu) == (Verdict.UNKNOWN, True)
    assert list(first.gpu_cases.cases) == ["t.py::a"]
    second = compare(*sides([real("a", "a")], [ran], gpu=True), issues=[BUG])
    assert join_stages(first, second).verdict is verdict
    assert verdict is not Verdict.UNKNOWN or further_cases(first, second) == {"t.py::b"}


@pytest.mark.parametrize(("ran", "verdict"), [("passed", "UPGRADE"), ("skipped", "UNKNOWN")])
def test_a_kernel_of_torch_compile_is_cleared_by_its_case_whatever_the_gpu_gets(ran, verdict):
    case = built(source=[])
    case = replace(case, code=(replace(case.code[0], name="triton_poi_fused_add_0"),))
    first = first_stage([case])
    assert (first.verdict, list(first.gpu_cases.cases)) == (Verdict.UNKNOWN, ["t.py::a"])
    second = compare(*sides([real("a", "a")], [real("a", "a3", ran)], gpu=True), issues=[BUG])
    assert join_stages(first, second).verdict.name == verdict


def test_a_run_does_not_clear_what_else_blocks_the_case():
    first = first_stage([built(stopped="t.py:1: E: x")])
    second = compare(*sides([real("a", "a")], [real("a", "a2")], gpu=True), issues=[BUG])
    assert (first.awaits_only_gpu, join_stages(first, second).verdict) == (False, Verdict.HOLD)


HELPERS = """\
import cutlass
def draw(x):
    return cutlass.atomic_add(x)
"""
KERNELS = """\
import functools, cutlass, helpers
@cutlass.kernel
def drawing(x=0):
    if x:
        helpers.draw(x)
@cutlass.kernel
def plain(x=0):
    x += 1
def cached(build):
    @functools.wraps(build)
    def load(): return cutlass.compile(arch="sm_80")
    return load
@cached
def from_disk(): return cutlass.compile(drawing)
"""
CASES = """\
import cutlass, kernels
def test_plain(): cutlass.compile(kernels.plain)
def test_from_a_cache(): kernels.from_disk()
def test_again(): kernels.from_disk()
def test_launched(): kernels.from_disk()()
"""


def test_a_record_holds_the_source_of_each_kernel_that_did_not_run(project):
    write_dsl(project.root, code="kernel = lambda function: function")
    project.write(helpers=HELPERS, kernels=KERNELS, test_mine=CASES)
    project.pytest()
    old, new = (
        replace(project.record, run=replace(project.record.run, toolchain=Identity(DSL, version)))
        for version in ("4.7.0", "4.8.0")
    )
    built_only = {id: each for id, each in new.results.items() if "launched" not in id}
    gate = compare(replace(old, results={}), replace(new, results=built_only), issues=[BUG])
    found = {each.id: [f.subject for f in each.findings] for each in gate.differences}
    assert found == {
        "test_mine.py::test_plain": [],
        "test_mine.py::test_from_a_cache": ["helpers.py:3"],
        "test_mine.py::test_again": ["helpers.py:3"],
    }
    assert "files" not in project.case("test_again").extra["sources"][0]
    assert "sources" not in (project.case("test_launched").extra or {})
