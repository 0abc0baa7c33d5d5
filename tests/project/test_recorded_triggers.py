"""Each known issue's trigger meets the source that shows the issue."""

import functools
import re
from pathlib import Path

import pytest

from kernelgate.machine.hardware import DEFAULT_ARCH
from kernelgate.records import read_record
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.reader import records_in
from kernelgate.records.triggers import Index
from kernelgate.source.constructs import constructs
from kernelgate.source.program import Program
from kernelgate.source.project import Project, cpp_constructs
from kernelgate.source.reach import Outlines

CHECKOUT = Path(__file__).parents[2].resolve()
SUITES = CHECKOUT / "src" / "kernelgate" / "suites"
ISSUES = read_known_issues()
PACKAGES = {"tilelang": "tilelang", "cutlass-dsl": "cutlass", "triton": "triton"}
#: Their probes are made from text, so only their reproducers have a source to read.
FROM_TEXT = {
    "tilelang-bfloat16-gather",
    "tilelang-broadcast-of-32-bytes",
    "tilelang-broadcast-too-wide",
    "tilelang-bulk-store-between-rows",
    "tilelang-producer-ignores-break",
    "tilelang-unread-tile-overlaps",
    "tilelang-unsigned-condition-negated",
    "tilelang-vector-complement",
    "triton-bfloat16-literal-has-six-decimals",
    "triton-maximum-drops-abs",
    "triton-shifted-range-taken-as-aligned",
    "triton-sum-of-ranges-taken-as-aligned",
    "triton-symmetric-clamp-of-float64",
}


@functools.cache
def records():
    return [read_record(path) for path in records_in(CHECKOUT / "matrix" / "results")]


@functools.cache
def outlines(toolchain):
    program = Program(lambda name: [CHECKOUT / "src"] * (name == "kernelgate"))
    return Outlines(program, PACKAGES[toolchain])


@functools.cache
def source_of(toolchain, file, test, program):
    """The probe that the case names, or else all that its test reaches."""
    path, reader = SUITES.parent / file, outlines(toolchain)
    modules = [reader.program.read(each) for each in sorted(path.parent.rglob("*.py"))]
    named = [
        unit for module in modules for unit in module.children.values() if unit.name == program
    ]
    if not named:
        tests = reader.program.read(path)
        named = [unit for unit in tests.children.values() if unit.name == test]
    # The probes are built here, with the options of their passes.
    named += [u for m in modules for u in m.children.values() if u.name == "_compiled"]
    found = constructs(reader, reader.reach(named), str)
    return [each for unit in found.values() for each in unit]


def probe_of(issue):
    if issue.cases == (".",):  # The toolchain does not import, so any kernel will do.
        project = Project([SUITES / "sparse_mla" / "top_k.py"], "tilelang")
        return [each for source in project.sources(str) for each in source], DEFAULT_ARCH
    # Until one of its versions has a record, a case that the issue names stands for a failure.
    own = [record for record in records() if issue.affects(record.run.toolchain)]
    failures = (
        (case, record.run)
        for record in own or records()
        for case in record.cases
        if (issue.explains(case, record.run.toolchain) if own else issue.names(case.id))
    )
    # A generated program has no source to read, so a written probe comes first.
    case, run = min(failures, key=lambda each: each[0].id.startswith("suites/generated/"))
    if issue.toolchain == "cutlass":
        return cpp_constructs([CHECKOUT / Path(case.id).parent], "cutlass", str), run.target
    file, test, first = re.match(r"(.*?)::(\w+)(?:\[(?:program=)?(\w+))?", case.id).groups()
    program = first if first and f"{first}=" not in case.id else test.removeprefix("test_")
    return source_of(issue.toolchain, file, test, program), case.target or run.target


@pytest.mark.parametrize("issue", ISSUES, ids=lambda issue: issue.id)
def test_a_trigger_meets_its_probe_and_its_reproducer(issue):
    source, target = probe_of(issue)
    assert issue.is_for(target)
    assert issue.reproducer if issue.id in FROM_TEXT else Index([source]).hits(issue.trigger)
    if issue.reproducer:
        script = Project([CHECKOUT / issue.reproducer], PACKAGES[issue.toolchain])
        assert Index(script.sources(str)).hits(issue.trigger)


def test_the_list_names_the_versions_that_have_a_record_from_a_gpu():
    ran = (record.run.toolchain for record in records() if record.passed_on_gpu)
    recorded = {(each.name, each.version) for each in ran}
    listed = {(issue.toolchain, version) for issue in ISSUES for version in issue.recorded}
    assert listed == {each for each in recorded if each[0] in {i.toolchain for i in ISSUES}}
