"""The rule that UPGRADE rests on kernels, on made-up records."""

from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgate.gate import Policy, Verdict, compare
from kernelgate.gate.formats.text import describe
from kernelgate.gate.waivers import Waiver
from kernelgate.records.model import SESSION, KernelFacts, Usage
from kernelgate.records.outcomes import FAILURES, NO_ANSWER, Outcome, Require
from support.records import case, record

DSL = "cutlass-dsl"
RAN, BUILT = Usage(("a",), launched=True), Usage(("a",))
ANCHOR = case("t.py::anchor", "passed")


def using(name, outcome="passed", **toolchains):
    named = {key.replace("dsl", DSL): usage for key, usage in toolchains.items()}
    return case(f"t.py::{name}", outcome, toolchains=named or None)


def verdict(old, new, require=Require.RUN, **options):
    sides = record(*old, version="4.7.0"), record(*new, version="4.8.0")
    return compare(*sides, require, **options).verdict.name


usages = st.sampled_from(
    [RAN] * 6 + [BUILT, Usage(), Usage(prebuilt=True), replace(RAN, imported_from="vendor")]
)
results = st.tuples(
    st.sampled_from([Outcome.PASSED] * 20 + [*Outcome]),
    st.dictionaries(st.sampled_from([DSL, "triton"]), usages),
)
sides = st.dictionaries(st.sampled_from("abc"), results)


@settings(max_examples=1500)
@given(sides, st.data(), st.sampled_from(Require), st.booleans())
def test_what_every_upgrade_guarantees(old, data, require, triton_moves):
    new = old | data.draw(st.dictionaries(st.sampled_from("abcd"), results, max_size=1))
    records = [
        record(
            *(case(name, outcome, toolchains=used) for name, (outcome, used) in side.items()),
            version=version,
            packages={"triton": version if triton_moves else "3"},
        )
        for side, version in ((old, "4.7.0"), (new, "4.8.0"))
    ]
    if compare(*records, require).verdict is not Verdict.UPGRADE:
        return
    for toolchain in [DSL, *["triton"] * triton_moves]:
        shown = {(outcome, used.get(toolchain)) for outcome, used in new.values()}
        enough = {("passed", RAN)}
        if require is Require.COMPILE:
            enough = {(o, usage) for o in ("passed", "compiled") for usage in (RAN, BUILT)}
        assert shown & enough
        for _, used in (*old.values(), *new.values()):
            assert not used.get(toolchain, RAN).imported_from
    for name, (now, _) in new.items():
        was = old.get(name, [None])[0]
        assert not {was, now} & NO_ANSWER
        assert now is not Outcome.IMPORT_ERROR
        if now in FAILURES and now is not was:
            assert (now, was in ("wrong", "fault", "hang", "crash")) == ("compile-error", True)
        if was in (Outcome.PASSED, Outcome.FLAKY):
            assert now in (was, Outcome.PASSED) or (was, now) == ("flaky", "compiled")


@pytest.mark.parametrize(
    ("only", "on_run", "on_compile"),
    [
        (using("a", dsl=RAN), "UPGRADE", "UPGRADE"),
        (using("a", dsl=BUILT), "UNKNOWN", "UPGRADE"),
        (using("a", "compiled", dsl=BUILT), "UNKNOWN", "UPGRADE"),
        (using("a", "lowered", dsl=BUILT), "UNKNOWN", "UNKNOWN"),
        (using("a", "skipped", dsl=RAN), "UNKNOWN", "UNKNOWN"),
        (using("a", "wrong", dsl=RAN), "UNKNOWN", "UNKNOWN"),
        (using("a", triton=RAN), "UNKNOWN", "UNKNOWN"),
        (using("a", dsl=Usage(prebuilt=True)), "UNKNOWN", "UNKNOWN"),
        (replace(using("a", dsl=RAN), target="cpu"), "UNKNOWN", "UPGRADE"),
        (replace(using("a"), code=(KernelFacts("from an old record"),)), "UPGRADE", "UPGRADE"),
    ],
)
def test_what_counts_as_a_kernel(only, on_run, on_compile):
    cases = [using("pure_python"), only]
    assert [verdict(cases, cases, require) for require in Require] == [on_run, on_compile]


def test_a_suite_without_kernels_must_say_so():
    cases = [using("a")]
    assert verdict(cases, cases) == "UNKNOWN"
    assert verdict(cases, cases, policy=Policy(kernels=False)) == "UPGRADE"
    skipped = [using("a", "skipped")]
    assert verdict(skipped, skipped, policy=Policy(kernels=False)) == "UNKNOWN"


@pytest.mark.parametrize("moved", ["triton", "pytorch-triton"])
def test_only_the_toolchain_that_moved_needs_a_kernel(moved):
    def gate(**used):
        return compare(*(record(using("a", **used), packages={moved: v}) for v in "12"))

    assert gate(triton=RAN).verdict is Verdict.UPGRADE
    assert gate(dsl=RAN).doubts == (
        "on the candidate, no case passed and ran a kernel with triton",
    )


def test_a_case_that_falls_back_from_its_kernel_is_lost_evidence():
    assert verdict([ANCHOR, using("a", dsl=RAN)], [ANCHOR, using("a", dsl=BUILT)]) == "UNKNOWN"
    old, new = [ANCHOR, using("a", dsl=BUILT)], [ANCHOR, using("a")]
    assert verdict(old, new, Require.COMPILE) == "UNKNOWN"
    waiver = Waiver("t.py::a", "we have a fallback", date.max, "no-kernel")
    assert verdict(old, new, Require.COMPILE, waivers=[waiver]) == "UPGRADE"


def test_a_memoised_build_may_show_in_another_case():
    old, new = [using("a", dsl=BUILT), using("b")], [using("a"), using("b", dsl=BUILT)]
    assert verdict(old, new, Require.COMPILE) == "UPGRADE"


def test_a_hook_that_stops_attaching_is_lost_evidence():
    whole, blind = [using("a", dsl=RAN)], [using("a", dsl=replace(RAN, unhooked=("loads",)))]
    assert verdict(whole, blind) == "UNKNOWN"
    both = compare(record(*blind), record(*blind))
    assert both.verdict is Verdict.UPGRADE
    assert "cannot see loads in this version of cutlass-dsl" in describe(both)


@pytest.mark.parametrize("outcome", ["import-error", "error", "crash"])
def test_a_module_that_neither_side_collects_is_unknown(outcome):
    cases = [ANCHOR, case("m.py", outcome, scope=True)]
    assert verdict(cases, cases) == "UNKNOWN"


def test_a_session_that_fails_is_never_green():
    crashes = [ANCHOR, case(SESSION, "crash")]
    assert verdict([ANCHOR], crashes) == "HOLD"
    assert verdict(crashes, crashes) == "UNKNOWN"
    assert verdict(crashes, [ANCHOR]) == "UPGRADE"


def test_a_strict_xfail_that_starts_to_pass_would_turn_pytest_red():
    old, new = ([ANCHOR, case("t.py::a", each, xfail=True)] for each in ("wrong", "passed"))
    assert verdict(old, new) == "HOLD"
    assert verdict(old, [ANCHOR, case("t.py::a", "passed")]) == "UPGRADE"


def test_the_verdict_opens_with_the_kernels():
    cases = [
        using("a", dsl=Usage(("a", "b"), launched=True)),
        using("b", dsl=BUILT),
        using("c"),
        using("d", "skipped"),
        using("e", "skipped"),
    ]
    assert describe(compare(record(*cases), record(*cases))).splitlines()[1] == (
        "  evidence:  2 kernels seen in 2 cases; 4 cases gave no evidence "
        "(2 skipped; 1 ran no kernel on a GPU; 1 built no kernel)"
    )


def test_a_failure_that_its_xfail_mark_stops_covering_would_turn_pytest_red():
    excused = [ANCHOR, case("t.py::a", "wrong", xfail=True)]
    assert verdict(excused, excused) == "UPGRADE"
    for outcome in ("wrong", "compile-error"):
        assert verdict(excused, [ANCHOR, case("t.py::a", outcome)]) == "HOLD"
    failing = record(ANCHOR, case("t.py::a", "wrong"))
    assert "wrong (xfail) -> wrong" in describe(compare(record(*excused), failing))


@pytest.mark.parametrize("scope", ["t.py", "."])
def test_a_flaky_import_is_not_hidden_by_the_cases_that_passed_after_it(scope):
    flaky = [case(scope, "flaky"), ANCHOR]
    assert verdict([ANCHOR], flaky) == "UNKNOWN"
    assert verdict(flaky, [ANCHOR]) == verdict(flaky, flaky) == "UPGRADE"


def test_a_flaky_baseline_hides_neither_a_fallback_nor_worse_code():
    old = replace(using("a", "flaky", dsl=RAN), code=(KernelFacts("k", mma=8),))
    new = replace(old, outcome=Outcome.PASSED)
    assert verdict([ANCHOR, old], [ANCHOR, new]) == "UPGRADE"
    assert verdict([ANCHOR, old], [ANCHOR, using("a")]) == "UNKNOWN"
    assert verdict([ANCHOR, old], [ANCHOR, replace(new, code=(KernelFacts("k"),))]) == "HOLD"


@pytest.mark.parametrize("before", [[], [using("b", "skipped")], [using("b", "compile-error")]])
def test_the_kernel_of_a_fixed_case_does_not_make_up_for_a_fallback(before):
    old, fixed = [*before, using("a", dsl=BUILT)], using("b", dsl=Usage(("b",)))
    assert verdict(old, [fixed, using("a", dsl=BUILT)], Require.COMPILE) == "UPGRADE"
    assert verdict(old, [fixed, using("a")], Require.COMPILE) == "UNKNOWN"


def test_a_toolchain_that_changes_its_distribution_has_moved():
    def gate(**used):
        names = ("triton", "pytorch-triton")
        return compare(*(record(using("a", **used), packages={name: "3"}) for name in names))

    assert gate(triton=RAN).verdict is Verdict.UPGRADE
    assert gate(dsl=RAN).verdict is Verdict.UNKNOWN


@pytest.mark.parametrize(("outcome", "expected"), [("passed", "UPGRADE"), ("crash", "UNKNOWN")])
def test_a_subtest_is_no_evidence_for_the_kernels_of_a_test_that_failed(outcome, expected):
    cases = [using("a", outcome, dsl=RAN), replace(using("a [shapes]"), subtest_of="t.py::a")]
    assert verdict(cases, cases) == expected
