from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgate.commands.gate.waiver_file import read_waivers
from kernelgate.errors import InputError
from kernelgate.gate import Verdict, compare
from kernelgate.gate.waivers import Waiver
from kernelgate.records.outcomes import Outcome, Require
from support.records import case, record, save

TODAY = date(2027, 1, 15)
ANCHOR = case("t.py::anchor", "passed")
A = "t.py::a[n=1]"
WAIVER = Waiver(A, "reported upstream", TODAY, "wrong")
TOML = """
[[tool.kernelgate.waivers]]
case = "t.py::a[*]"
reason = "reported upstream"
expires = 2999-01-01
"""


def gate(outcome, *waivers):
    new = record(ANCHOR, *([case(A, outcome)] if outcome else []))
    return compare(record(ANCHOR, case(A, "passed")), new, waivers=waivers, today=TODAY)


@pytest.mark.parametrize(
    ("outcome", "changes"),
    [
        ("wrong", {}),
        ("wrong", {"case": "t.py::a[*]", "outcome": "wrong", "versions": "==4.7.*"}),
        ("skipped", {"outcome": "skipped"}),
        ("compile-error", {"outcome": None}),
        ("import-error", {"outcome": None}),
        (None, {"outcome": "absent"}),
    ],
)
def test_a_waiver_covers_what_it_names(outcome, changes):
    comparison = gate(outcome, replace(WAIVER, **changes))
    assert (comparison.verdict, comparison.idle_waivers) == (Verdict.UPGRADE, ())


@pytest.mark.parametrize(
    ("outcome", "changes", "verdict", "complaint"),
    [
        ("wrong", {"expires": date(2027, 1, 14)}, "HOLD", "expired on 2027-01-14"),
        ("wrong", {"case": "t.py::a"}, "HOLD", "did you mean t.py::a[*]?"),
        ("wrong", {"case": "t.py"}, "HOLD", "did you mean t.py::*?"),
        ("wrong", {"case": "t.py::b[n=1]"}, "HOLD", f"did you mean {A}?"),
        ("wrong", {"case": "t.py::a[n=?]"}, "HOLD", "matches no case"),
        ("wrong", {"outcome": "compile-error"}, "HOLD", "the candidate has wrong"),
        ("wrong", {"versions": "<4.7"}, "HOLD", "for versions <4.7"),
        ("machine-error", {}, "UNKNOWN", "machine-error"),
        ("not-run", {}, "UNKNOWN", "not-run"),
        ("passed", {}, "UPGRADE", "stale"),
    ],
)
def test_one_that_covers_nothing_is_reported(outcome, changes, verdict, complaint):
    comparison = gate(outcome, replace(WAIVER, **changes))
    assert comparison.verdict.name == verdict
    ((_, why),) = comparison.idle_waivers
    assert complaint in why


@pytest.mark.parametrize("outcome", ["wrong", "fault", "hang", "crash", "error", "skipped", None])
def test_a_waiver_without_an_outcome_covers_only_build_and_import_errors(outcome):
    comparison = gate(outcome, replace(WAIVER, outcome=None))
    assert comparison.verdict is not Verdict.UPGRADE
    assert "it accepts compile-error or import-error" in comparison.idle_waivers[0][1]


def test_no_waiver_covers_a_broken_env_or_stands_for_evidence():
    old, broad = record(case(A, "passed")), [replace(WAIVER, case="t.py*")]
    broken = record(case(".", "import-error", scope=True))
    assert compare(old, broken, waivers=broad, today=TODAY).verdict is Verdict.HOLD
    failing = record(case(A, "wrong"))
    assert compare(old, failing, waivers=broad, today=TODAY).verdict is Verdict.UNKNOWN


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("expires", "expiry", "unknown key 'expiry'; did you mean 'expires'"),
        (".waivers", ".waiver", "did you mean 'waivers'"),
        ("[[tool.kernelgate.waivers]]", "[tool.kernelgate.waivers]", "write each waiver under"),
        ("expires = 2999-01-01", "", "expires is missing"),
        ("2999-01-01", '"01/02/2999"', "is no date"),
        ("reported upstream", " ", "reason must not be empty"),
        ("t.py::a[*]", "*::*", "names no case in particular"),
        ("reason", "outcome = 'not-run'\nreason", "outcome must be one of"),
        ("reason", "versions = '4.7'\nreason", "Invalid specifier"),
    ],
)
def test_a_misspelt_one_is_refused(tmp_path, old, new, complaint):
    (path := tmp_path / "pyproject.toml").write_text(TOML.replace(old, new))
    with pytest.raises(InputError, match=complaint):
        read_waivers(path)


def test_the_command_finds_them_in_the_projects_pyproject(project):
    save(record(ANCHOR, case(A, "passed")), project.root / "a.jsonl")
    save(record(ANCHOR, case(A, "compile-error")), project.root / "b.jsonl")
    quoted = TOML.replace("2999-01-01", '"2999-01-01"').replace("\n", "\r\n")
    (project.root / "pyproject.toml").write_text(quoted, "utf-8-sig")
    done = project.run("kernelgate", "gate", "a.jsonl", "b.jsonl")
    assert done.returncode == 0
    assert "waived until 2999-01-01: reported upstream" in done.stdout


def test_require_compile_covers_a_pass_that_had_no_gpu_to_run_on():
    ran, built = record(case(A, "passed")), record(case(A, "compiled"), arch=None)
    assert compare(ran, built, Require.COMPILE).verdict is Verdict.UPGRADE
    assert compare(ran, built).verdict is Verdict.UNKNOWN


def test_behind_a_broken_baseline_any_failure_may_be_new():
    broken = record(case(".", "import-error", scope=True))
    assert compare(broken, record(ANCHOR)).verdict is Verdict.UPGRADE
    assert compare(broken, record(ANCHOR, case(A, "compile-error"))).verdict is Verdict.UNKNOWN


IDS = ["a.py::x", "a.py::xy", "b.py::x"]
any_outcome = st.sampled_from([Outcome.PASSED] * 20 + [Outcome.COMPILED] * 5 + list(Outcome))
targets = st.sampled_from(["sm_90a", "sm_90a", "sm_100a"])


@st.composite
def records(draw):
    """With missing cases, modules and envs that were not collected, and any hardware."""
    scopes = draw(st.sampled_from([[]] * 6 + [["a.py"], ["."]]))
    ids = [each for each in IDS if draw(st.integers(0, 9)) and not each.startswith(tuple(scopes))]
    cases = [case(each, draw(any_outcome), target=draw(targets)) for each in ids]
    ends = st.sampled_from(["import-error", "skipped", "crash", "machine-error"])
    cases = [] if scopes == ["."] else cases
    cases += [case(each, draw(ends), scope=True) for each in scopes]
    return record(*cases, arch=draw(st.sampled_from(["sm_90a", "sm_90a", None])))


waivers = st.builds(
    Waiver,
    case=st.sampled_from(IDS),
    reason=st.just("why"),
    expires=st.sampled_from([TODAY, date(2027, 1, 14)]),
    outcome=st.sampled_from([None, None, "wrong", "absent"]),
)


@settings(max_examples=1000)
@given(records(), records(), st.sampled_from(Require), st.lists(waivers, max_size=2))
def test_an_upgrade_loses_no_pass_that_nothing_covers(old, new, require, waived):
    if compare(old, new, require, waived, TODAY).verdict is not Verdict.UPGRADE:
        return
    assert {"passed", "compiled"} & {each.outcome for each in new.cases}
    for before in (each for each in old.cases if each.outcome == "passed"):
        now = getattr(new.find(before.id), "outcome", "absent")
        by_waiver = any(
            w.case == before.id and w.expires >= TODAY and w.outcome in (None, now) for w in waived
        )
        assert now == "passed" or by_waiver or (now, require) == ("compiled", Require.COMPILE)
