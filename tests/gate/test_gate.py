import itertools
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelgate.gate import Change, Verdict, classify, compare
from kernelgate.records import Mutant
from kernelgate.records.outcomes import Outcome, Require
from support.records import case, record, save

# Baselines down, candidates across in the same order.
# R regression, L lost evidence, F fixed, I improvement, o other, = unchanged.
TABLE = """
passed         = L L R R R R R R R R L R L L L
compiled       o = L R R R R R R R R L R L L L
lowered        o o = R R R R R R R R L R L L L
wrong          F F F = R R R I L L I L o o L o
fault          F F F R = R R I L L I L o o L o
hang           F F F R R = R I L L I L o o L o
crash          F F F R R R = I L L I L o o L o
compile-error  F F F R R R R = L L o L L o L o
import-error   F F F R R R R L = L o L L o L o
error          F F F R R R R L L = o L L o L o
unsupported    o o o R R R R L L L = L L o L o
machine-error  L L L L L L L L L L L L L L L L
flaky          o o L R R R R R R R R L = L L L
skipped        o o o R R R R L L L o L L = L o
not-run        L L L L L L L L L L L L L L L L
absent         o o o R R R R L L L o L L o L =
"""
ROWS = {name: cells for name, *cells in map(str.split, TABLE.strip().splitlines())}
CHANGES = dict(zip("RLFIo=", Change, strict=True))
SIDES = [*Outcome, None]

ANCHOR = case("t.py::anchor", "passed")
A = "t.py::a"


@pytest.mark.parametrize(("old", "new"), list(itertools.product(SIDES, SIDES)))
def test_every_pair_of_outcomes(old, new):
    letter = ROWS[old or "absent"][list(ROWS).index(new or "absent")]
    assert classify(old, new) is CHANGES[letter]
    # The case is for other hardware, so that it may stop at compiled or lowered.
    sides = [record(ANCHOR, *([case(A, o, target="sm_100a")] if o else [])) for o in (old, new)]
    never_imported = old is new is Outcome.IMPORT_ERROR
    assert compare(*sides).verdict == (3 if never_imported else {"R": 1, "L": 3}.get(letter, 0))


@pytest.mark.parametrize("require", Require)
@pytest.mark.parametrize("outcome", ["skipped", "wrong", "compile-error", "unsupported", "lowered"])
def test_nothing_good_on_either_side_is_never_an_upgrade(outcome, require):
    same = record(case(A, outcome))
    assert compare(same, same, require).verdict is Verdict.UNKNOWN


@pytest.mark.parametrize(
    ("old", "new", "doubt"),
    [
        ({"arch": None}, {}, "no GPU for the baseline"),
        ({"arch": None}, {"arch": None}, "no GPU for either side"),
        ({}, {"arch": "sm_100a"}, "the candidate on sm_100a"),
        ({}, {"target": "sm_100a"}, "the candidate for sm_100a"),
    ],
)
def test_both_sides_must_run_on_the_same_architecture(old, new, doubt):
    comparison = compare(record(ANCHOR, **old), record(ANCHOR, **new))
    assert comparison.verdict is Verdict.UNKNOWN
    assert doubt in comparison.doubts[0]


def test_every_case_for_the_gpu_must_have_run():
    partly = record(ANCHOR, case(A, "compiled"))
    assert compare(partly, partly).verdict is Verdict.UNKNOWN


def test_require_compile_accepts_builds_but_not_their_loss():
    built = record(case(A, "compiled"), arch=None)
    assert compare(built, built, Require.COMPILE).verdict is Verdict.UPGRADE
    broken = record(case(A, "compile-error"), arch=None)
    assert compare(built, broken, Require.COMPILE).verdict is Verdict.HOLD


def test_a_module_that_stops_importing_fails_the_cases_that_the_baseline_knows():
    works = record(ANCHOR, case("k/m.py::T::a[x::y/z]", "passed"))
    broken = record(ANCHOR, case("k/m.py", "import-error", scope=True))
    regressions = compare(works, broken).having(Change.REGRESSION)
    assert [difference.id for difference in regressions] == ["k/m.py::T::a[x::y/z]"]
    assert compare(broken, works).verdict is Verdict.UPGRADE


def test_a_new_module_that_crashes_on_import_holds():
    crashes = record(ANCHOR, case("m.py", "crash", scope=True))
    assert compare(record(ANCHOR), crashes).verdict is Verdict.HOLD


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (case(A, "skipped"), "import-error", Verdict.HOLD),
        (ANCHOR, "import-error", Verdict.HOLD),
        (ANCHOR, "machine-error", Verdict.UNKNOWN),
        (case(".", "import-error", scope=True), "import-error", Verdict.UNKNOWN),
        (case(".", "machine-error", scope=True), "import-error", Verdict.UNKNOWN),
    ],
)
def test_a_candidate_that_cannot_be_installed(old, new, verdict):
    assert compare(record(old), record(case(".", new, scope=True))).verdict is verdict


def test_a_run_that_was_killed_early_proves_nothing():
    assert compare(record(), record(ANCHOR)).verdict is Verdict.UNKNOWN
    assert compare(record(), record(case(A, "wrong"))).verdict is Verdict.UNKNOWN
    assert compare(record(ANCHOR), replace(record(ANCHOR), cut_off=True)).verdict is Verdict.UNKNOWN


def test_mutants_enter_no_verdict():
    planted = case(A, "hang", mutant=Mutant(Outcome.HANG, ANCHOR.id))
    assert compare(record(ANCHOR), record(ANCHOR, planted)).verdict is Verdict.UPGRADE
    only = record(replace(planted, outcome=Outcome.PASSED))
    assert compare(only, only).verdict is Verdict.UNKNOWN


outcomes = st.dictionaries(
    st.sampled_from("abcd"), st.sampled_from([Outcome.PASSED] * 9 + SIDES[:-1])
)


@given(outcomes, outcomes, st.sampled_from(Require))
def test_an_upgrade_keeps_every_pass(old, new, require):
    sides = [record(*(case(f"t.py::{n}", o) for n, o in side.items())) for side in (old, new)]
    if compare(*sides, require).verdict is Verdict.UPGRADE:
        assert all(new.get(name) == "passed" for name in old if old[name] == "passed")
        assert {"passed", "compiled"} & set(new.values())


@pytest.mark.parametrize(("outcome", "verdict"), [("passed", 0), ("hang", 1), ("not-run", 3)])
def test_the_command(project, outcome, verdict):
    save(record(ANCHOR, case(A, "passed")), project.root / "a.jsonl")
    save(record(ANCHOR, case(A, outcome, message="\x1b[2Jstuck")), project.root / "b.jsonl")
    done = project.run("kernelgate", "gate", "a.jsonl", "b.jsonl")
    assert done.returncode == verdict
    assert done.stdout.startswith(Verdict(verdict).name)
    assert (A in done.stdout) == bool(verdict)
    assert "\x1b" not in done.stdout
