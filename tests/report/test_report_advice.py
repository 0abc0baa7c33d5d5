"""Which version the report recommends, and what it says of known issues, times and history."""

from dataclasses import replace

import pytest

from kernelgate.machine.suite_versions import Suite
from kernelgate.records import Mutant
from kernelgate.records.known_issues import IssueKind, read_known_issues
from kernelgate.records.model import Timing
from kernelgate.records.outcomes import Outcome
from kernelgate.report import plots
from kernelgate.report.data import ReportData, exact_env
from kernelgate.report.history import history
from kernelgate.report.matrix import matrix_of
from support.records import case, record

IDS = [f"suites/s/test_s.py::test_{number}" for number in range(6)]
SUITES = {"s": Suite("now", frozenset(IDS))}
ISSUE = replace(read_known_issues()[0], cases=("*",), message="known", versions=(), open_since="1")
ISSUE = replace(ISSUE, answers=())
ERRORS = replace(ISSUE, id="loud", outcome=Outcome.COMPILE_ERROR)


def run(version, *first, count=6, digest="now", message="known", **fields):
    """`first` are the outcomes of its first cases. The rest pass."""
    outcomes = [*first, *["passed"] * 6]
    cases = [
        case(id, each, message=message) for id, each in zip(IDS[:count], outcomes, strict=False)
    ]
    return record(*cases, version=version, suites={"s": digest}, **fields)


def survey(*records, issues=(ISSUE, ERRORS)):
    return ReportData(records, issues, SUITES)


def advice(*records):
    (only,) = matrix_of(survey(*records)).advice
    return only


@pytest.mark.parametrize(
    ("records", "headline"),
    [
        ([run("9"), run("10")], "Use 10"),
        ([run("1"), run("2", "wrong")], "Use 1"),
        ([run("1", "compile-error", "compile-error"), run("2", "wrong")], "Use 1"),
        ([run("1"), run("2", "skipped")], "Use 1"),
        ([run("1", "wrong"), run("2", "wrong", "wrong")], "Best on record: 1"),
        ([run("1", "wrong"), run("2", *["unsupported"] * 2, "skipped")], "No recommendation"),
        ([run("1", "wrong")], "No recommendation"),
        ([run("1", "wrong", "wrong"), run("2", "error", message="new")], "No recommendation"),
        ([run("1", "wrong"), run("2", digest="old")], "No recommendation"),
    ],
)
def test_headline(records, headline):
    assert advice(*records).headline.removesuffix(" cu12") == headline


@pytest.mark.parametrize(
    ("weak", "reason"),
    [
        (run("2", count=5), "partly run"),
        (run("2", "not-run"), "partly run"),
        (run("2", "machine-error"), "partly run"),
        (run("2", "compiled"), "partly run"),
        (run("2", count=3, digest="old"), "partly run"),
        (replace(run("2"), cut_off=True), "partly run"),
        (run("2", *["compiled"] * 6, arch=None), "not run on a GPU"),
        (run("2", *["skipped"] * 3), "passes half of its cases or fewer"),
        (record(case(".", "import-error", scope=True), version="2"), "does not install or import"),
    ],
)
def test_weak_evidence_is_never_recommended(weak, reason):
    alone, beside = advice(weak), advice(run("1", "compile-error"), weak)
    assert (alone.version, beside.version) == (None, "1")
    assert [(each.reason, each.versions) for each in beside.unranked] == [(reason, ("2 cu12",))]


def test_with_no_gpu_the_versions_that_build_are_named_and_none_is_advised():
    built, failed = ["compiled"] * 6, ["compile-error", "compiled"]
    given = advice(run("1", *built, arch=None), run("2", *failed, arch=None))
    assert given.version is None
    assert given.basis[-1] == "With no GPU, nothing failed on 1 cu12. No result was checked."


def test_a_few_new_results_do_not_make_an_older_run_current():
    assert (
        advice(run("1", digest="old", started="1"), run("1", count=1, started="2")).version is None
    )


def test_advice_names_the_known_issues_that_its_run_did_not_try():
    (given,) = matrix_of(survey(run("1"), issues=[replace(ISSUE, cases=("other.py::*",))])).advice
    assert given.basis[-1] == "The run did not try 1 known issue listed for it."


@pytest.mark.parametrize(("listed", "version"), [({}, "1"), ({"generated": "now"}, None)])
def test_a_run_is_whole_without_a_suite_only_if_that_came_later(listed, version):
    suites = SUITES | {"generated": Suite("now", frozenset({"suites/generated/test_g.py::test"}))}
    whole = run("1")
    whole = replace(whole, run=replace(whole.run, suites={"s": "now"} | listed))
    (given,) = matrix_of(ReportData([whole], (), suites)).advice
    assert given.version == version


def test_advice_from_an_older_suite_says_so():
    assert advice(run("1", count=5, digest="old")).basis == (
        "Only 1 cu12 has a whole run: 5 of 5 cases passed.",
        "That was an older version of 1 suite, without 1 of today's test functions.",
    )


@pytest.mark.parametrize("planted", [{"provoked": "forced"}, {"mutant": Mutant("wrong", IDS[1])}])
def test_provoked_and_planted_faults_count_against_no_version(planted):
    newer = run("2")
    newer = replace(newer, results=newer.results | {IDS[0]: case(IDS[0], "wrong", **planted)})
    older = run("1")
    older = replace(older, results=older.results | {IDS[0]: case(IDS[0], "passed", **planted)})
    assert advice(older, newer).headline == "Use 2 cu12"


def test_each_architecture_has_its_own_advice_and_a_sanitized_run_none():
    blackwell = run("2", arch="sm_100a", target="sm_100a")
    cases = {id: replace(each, target="sm_100a") for id, each in blackwell.results.items()}
    records = run("1"), replace(blackwell, results=cases), run("3", sanitizer="memcheck")
    given = matrix_of(survey(*records)).advice
    assert {each.arch: each.version for each in given} == {"sm_90a": "1", "sm_100a": "2"}


@pytest.mark.parametrize(
    ("outcomes", "listed", "span"),
    [
        (["passed", "wrong", "passed"], "2", ("2", "3")),
        (["wrong", "passed", "wrong"], "13", ("1 or earlier", "still open")),
        (["compiled", "wrong", "compiled"], "2", ("2 or earlier", "not confirmed")),
        (["wrong", "skipped", "passed"], "1", ("1 or earlier", "3 or earlier")),
        (["passed", "wrong", "hang"], "2", ("2", "not confirmed")),
    ],
)
def test_first_bad_and_first_fixed_release(outcomes, listed, span):
    issue = replace(ISSUE, versions=tuple(listed), open_since=None)
    records = [run(str(number), each) for number, each in enumerate(outcomes, 1)]
    (found,) = matrix_of(survey(*records, issues=[issue])).spans
    assert (found.start, found.end) == span


def test_a_run_without_the_failing_case_shows_no_fix():
    issue = replace(ISSUE, versions=("1",), open_since=None)
    records = run("1", "passed", "wrong"), run("2", count=1)
    assert matrix_of(survey(*records, issues=[issue])).spans[0].first_fixed is None


def test_times_of_two_gpu_models_are_never_one_series():
    def timed(version, gpu, outcome="passed"):
        return record(case(IDS[0], outcome, timing=(Timing("k", 5, 1, 9, gpu),)), version=version)

    records = (
        timed("1", "H100"),
        timed("2", "H200"),
        timed("3", "H100"),
        timed("4", "H100", "wrong"),
    )
    series = {p.machine: [each.remark for each in p.points] for p in plots.speeds(survey(*records))}
    other = "timed on another GPU, or in another way"
    assert series == {"H100": ["", other, "same", "wrong"], "H200": [other, "", other, "wrong"]}


def test_compile_times_are_of_the_same_cases_and_of_the_coldest_run():
    def took(version, seconds, count=6, **fields):
        cases = (case(id, "passed", seconds={"compile": seconds}) for id in IDS[:count])
        return record(*cases, version=version, **fields)

    records = (
        took("1", 2),
        took("1", 0, started="2"),
        took("2", 3, 5),
        took("3", 9, 1),
        took("4", 0.1),
    )
    (plot,) = plots.compile_times(survey(*records))
    assert [(p.value, p.remark) for p in plot.points] == [
        (10, ""),
        (15, ""),
        (None, "1 of 6 cases worked"),
        (None, "from a cache"),
    ]


def test_a_version_that_had_one_suite_in_its_cache_has_no_compile_time_for_another():
    def took(version, **seconds):
        cases = (
            case(f"{n}.py::test", "passed", seconds={"compile": s}) for n, s in seconds.items()
        )
        return record(*cases, version=version)

    records = took("1", both=9), took("2", both=0.2, new=0.2)
    (plot,) = plots.compile_times(survey(*records))
    assert [(p.value, p.remark) for p in plot.points] == [(9, ""), (None, "from a cache")]


def test_a_case_that_one_version_had_in_its_cache_is_in_no_compile_time():
    def took(version, *seconds):
        times = zip(IDS, seconds, strict=False)
        return record(
            *(case(id, "passed", seconds={"compile": s}) for id, s in times), version=version
        )

    (plot,) = plots.compile_times(survey(took("1", 5, 6), took("2", 4, 0.2)))
    assert (plot.note, [each.value for each in plot.points]) == ("the same 1 case", [5, 4])


def test_a_pitfall_counts_against_no_version():
    pitfall = replace(ISSUE, kind=IssueKind.PITFALL)
    matrix = matrix_of(survey(run("1", "wrong"), issues=[pitfall]))
    assert (matrix.columns[0].listed, matrix.advice[0].headline) == (0, "Use 1 cu12")
    assert matrix.advice[0].basis[-1] == "It shows 1 pitfall, which a kernel must avoid."


@pytest.mark.parametrize(
    ("env", "exact"),
    [
        ("cutlass-dsl-4.7", "cutlass-dsl-4.7.1"),
        ("cutlass-dsl-4.7-cu13", "cutlass-dsl-4.7.1-cu13"),
        ("cutlass-dsl-4.7.1", "cutlass-dsl-4.7.1"),
        ("uv.lock", "uv.lock"),
    ],
)
def test_a_series_is_replaced_by_the_release_that_ran(env, exact):
    assert exact_env(record(env=env).run) == exact


def test_history_follows_an_env_across_patch_releases():
    first = run("1.0", env="e", started="1", packages={"torch": "1"}, digest="old")
    second = run("1.1", "wrong", "not-run", env="e", started="2", packages={"torch": "2"})
    *_, last = history(survey(second, run("1.1", arch=None, env="e", started="1.5"), first))
    assert [(s.after.id, s.change) for s in last.changes] == [(IDS[0], "regression")]
    assert (last.previous, last.repeated, last.changed_suites) == (0, 5, ("s",))
    assert list(map(str, last.packages)) == ["torch 1 -> 2"]
