"""Failures are grouped by cause, and a race is known however it ends."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from kernelgate.gate import Change, Verdict, compare
from kernelgate.machine.manifest import Manifest
from kernelgate.records import Identity, Mutant, run_status
from kernelgate.records.causes import MOST_NEW, Status, causes, describe
from kernelgate.records.known_issues import KnownIssue, LinkKind, explain
from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.runner.reporting import new_causes_only
from support.records import case, record

BUG = KnownIssue(
    "bug",
    "A bug",
    "cutlass-dsl",
    ("t.py::a[*]",),
    Outcome.COMPILE_ERROR,
    "c",
    message="no layout",
    link_kind=LinkKind.NOT_REPORTED,
    versions=("4.7.1",),
    recorded=("4.6.0", "4.7.1", "4.9.0"),
)
RACE = replace(BUG, id="race", title="A race", outcome=Outcome.WRONG, message="got 8", race=True)


def dsl(version):
    return Identity("cutlass-dsl", version, "cu12")


def failing(name, message, outcome="compile-error"):
    return case(f"t.py::{name}", outcome, message=message, rerun=f"run {name}")


def test_each_cause_is_described_once_with_a_count_and_a_command():
    cases = [
        failing("b[1]", "bad cast at line 3\ndetail"),
        failing("a[1]", "no layout"),
        failing("c[2]", "bad cast at line 70"),
        failing("d", "no end", "hang"),
        failing("e", "no end", "hang"),
        case("t.py::f", "passed"),
        case("t.py::g", "not-run"),
    ]
    assert list(describe(causes(cases, [BUG], dsl("4.8.0")))) == [
        "like a known issue of 4.7.1, not confirmed here (1 compile-error): A bug",
        "  run a[1]",
        "new (2 compile-error): bad cast at line 3",
        "  run b[1]",
        "new (1 hang): no end",
        "  run d",
        "new (1 hang): no end",
        "  run e",
        "causes: 3 new (4 cases); 1 like a neighbour's (1 case)",
    ]


@pytest.mark.parametrize(
    ("version", "status"),
    [
        ("4.7.1", Status.LISTED),
        ("4.7.0", Status.NEIGHBOUR),
        ("4.9.0", Status.NEIGHBOUR),
        ("4.9.1", Status.NEW),
    ],
)
def test_only_a_listed_cause_is_green(version, status):
    failed = failing("a[1]", "no layout")
    assert [each.status for each in causes([failed], [BUG], dsl(version))] == [status]
    assert run_status.fails(failed, [BUG], dsl(version)) is (status is not Status.LISTED)


@pytest.mark.parametrize(
    "message",
    [
        "RuntimeError: PassManager::run failed",
        "DSLRuntimeError: error[INTERNAL]: The compiler could not build valid IR for this code.",
        "DSLRuntimeError: [Internal Error] The compiler hit a problem",
        "DSLRuntimeError: ICE IR Verification Failed",
        "error: NVVM backend compilation failed",
    ],
)
def test_an_error_that_names_no_cause_does_not_hide_one_test_behind_another(message):
    found = causes([failing(name, message) for name in ("a[1]", "a[2]", "b")])
    assert [len(each.cases) for each in found] == [2, 1]


def test_a_failure_that_a_mark_expects_is_not_new():
    expected = replace(failing("a", "bad cast"), xfail=True)
    marked = ["expected to fail (1 compile-error): bad cast", "  run a"]
    assert list(describe(causes([expected]))) == marked
    assert list(describe(causes([expected, failing("b", "bad cast")])))[2:] == [
        "new (1 compile-error): bad cast",
        "  run b",
        "causes: 1 new (1 case); 1 expected (1 case)",
    ]


def test_a_mutant_that_does_not_build_shares_the_cause_of_its_twin():
    twin = failing("a[1]", "no layout")
    mutant = replace(twin, id="t.py::m", mutant=Mutant(Outcome.WRONG, twin.id))
    assert [each.cases for each in causes([twin, mutant], [BUG], dsl("4.8.0"))] == [(twin, mutant)]


def test_pytest_prints_one_traceback_for_each_new_cause():
    cases = [failing("a[1]", "no layout"), failing("b[1]", "bad cast"), failing("b[2]", "bad cast")]
    reports = [SimpleNamespace(nodeid=each.id) for each in cases]
    terminal = SimpleNamespace(stats={"failed": reports})
    with new_causes_only(terminal, record(*cases, version="4.8.0"), [BUG]):
        assert terminal.stats["failed"] == [reports[1]]
    assert terminal.stats["failed"] == reports


def test_the_smallest_of_many_new_causes_are_counted():
    cases = [failing(f"t{n}", "no end", "hang") for n in range(MOST_NEW + 2)]
    assert list(describe(causes(cases)))[-2] == "and 2 more new causes, of 2 cases, in the record"


@pytest.mark.parametrize(
    ("failed", "known"),
    [
        (failing("a[1]", "got 9", "wrong"), True),
        (failing("a[1]", "illegal address", "fault"), True),
        (failing("a[1]", "no end", "hang"), True),
        (failing("a[1]", "hang, then passed in a fresh process: no end", "flaky"), True),
        (failing("a[1]", "error, then passed in a fresh process: no file", "flaky"), False),
        (failing("a[1]", "got 8", "compile-error"), False),
        (failing("a[1]", "got 8", "crash"), False),
        (replace(failing("a[1]", "no end of launch", "hang"), phase=Phase.LAUNCH), True),
        (replace(failing("a[1]", "no end of compile", "hang"), phase=Phase.COMPILE), False),
        (replace(failing("a[1]", "hang, then passed", "flaky"), phase=Phase.IMPORT), False),
        (failing("b[1]", "got 8", "wrong"), False),
    ],
    ids=lambda each: getattr(each, "message", None),
)
def test_a_race_is_known_however_its_launch_ends(failed, known):
    assert RACE.explains(failed, dsl("4.7.1")) is known
    assert not RACE.explains(failed, dsl("4.8.0"))


def test_a_race_that_passes_is_not_fixed():
    passed = record(case("t.py::a[1]", "passed"))
    assert not RACE.fixed_in(passed)
    assert replace(RACE, race=False).fixed_in(passed)


@pytest.mark.parametrize(
    ("versions", "ending", "verdict"),
    [
        (("4.7.1",), "passed", Verdict.UNKNOWN),
        (("4.7.1",), "hang", Verdict.HOLD),
        (("4.6.0", "4.7.1"), "passed", Verdict.UPGRADE),
    ],
)
def test_the_gate_excuses_no_race_and_trusts_no_pass_of_a_new_one(versions, ending, verdict):
    other = case("t.py::b", "passed")
    old = record(case("t.py::a[1]", "passed"), other, version="4.6.0")
    new = record(case("t.py::a[1]", ending), other)
    assert compare(old, new, issues=[replace(RACE, versions=versions)]).verdict is verdict


@pytest.mark.parametrize(("versions", "fixed"), [(("4.6.0",), 1), (("4.6.0", "4.7.1"), 0)])
def test_the_gate_calls_no_race_fixed_that_the_candidate_still_has(versions, fixed):
    old = record(failing("a[1]", "got 8", "wrong"), version="4.6.0")
    new = record(case("t.py::a[1]", "passed"))
    comparison = compare(old, new, issues=[replace(RACE, versions=versions)])
    assert len(comparison.having(Change.FIXED)) == fixed
    assert comparison.verdict is Verdict.UPGRADE


def test_an_exact_match_comes_before_a_race():
    hang = replace(BUG, outcome=Outcome.HANG, message="no end")
    assert explain([RACE, hang], failing("a[1]", "no end", "hang"), dsl("4.7.1")) is hang


@pytest.mark.parametrize(
    ("given", "exact"),
    [
        ("cutlass-dsl-4.7", "cutlass-dsl-4.7.1"),
        ("cutlass-dsl-4-cu13", "cutlass-dsl-4.7.1-cu13"),
        ("cutlass-dsl-4.7 --with numpy==2.1", "cutlass-dsl-4.7.1 --with numpy==2.1"),
        ("cutlass-dsl-4.7.1", "cutlass-dsl-4.7.1"),
        ("cutlass-dsl-4.7.txt", "cutlass-dsl-4.7.txt"),
    ],
)
def test_the_command_that_runs_a_case_again_names_the_release(given, exact):
    assert Manifest(given, dsl("4.7.1"), "recipe").exact_arguments == exact
