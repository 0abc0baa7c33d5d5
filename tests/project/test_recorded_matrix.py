"""matrix/results, matrix/known-issues and reports/ agree with each other."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest

from kernelgate.gate import Change, Policy, Verdict, compare
from kernelgate.gate.formats.text import describe
from kernelgate.gate.libraries import rows
from kernelgate.machine.suite_versions import built_in_suites
from kernelgate.records import ROOT, read_record, run_status
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.libraries import read_libraries
from kernelgate.records.library_records import read_library_records
from kernelgate.records.outcomes import Outcome, Require
from kernelgate.records.reader import records_in
from kernelgate.report import write_report
from kernelgate.report.payload import unpack

CHECKOUT = Path(__file__).parents[2]
ISSUES = read_known_issues()
RECORDS = {
    path.name.removesuffix(".jsonl.gz"): read_record(path)
    for path in records_in(CHECKOUT / "matrix" / "results")
}


@pytest.mark.parametrize("name", RECORDS)
def test_every_failure_is_explained(name):
    record = RECORDS[name]
    assert run_status.unexplained(record, ISSUES) == []
    assert (
        record.broken
        or run_status.why_not_green(record, Require.COMPILE, needs_kernel=False) is None
    )
    assert [issue.id for issue in ISSUES if issue.fixed_in(record)] == []


@pytest.mark.parametrize("name", RECORDS)
def test_no_recorded_mutant_turns_its_run_red(name):
    record = RECORDS[name]
    assert [m.id for m in record.mutants if run_status.fails(m, ISSUES, record.run.toolchain)] == []


def test_an_issue_whose_answers_vary_is_a_race():
    assert [i.id for i in ISSUES if "*" in "".join(i.answers) and not i.race] == []


def test_a_race_covers_only_cases_that_it_was_seen_to_fail():
    """It excuses any wrong value, fault or hang in them, and so could hide another bug."""
    for race in (issue for issue in ISSUES if issue.race):
        own = [record for record in RECORDS.values() if race.affects(record.run.toolchain)]
        named = [case for record in own for case in record.results.values() if race.names(case.id)]
        assert {case.id for case in named} == {c.id for c in named if race.describes(c)}, race.id
        assert not any(race.names(m.mutant.twin) for record in own for m in record.mutants)


@pytest.mark.parametrize(
    ("name", "test", "last"),
    [
        ("tilelang-0.1.11.race", "[guarded-form=nested-", 11),
        ("tilelang-0.1.13.earlier", "test_top_k.py", 13),
    ],
)
def test_a_rare_ending_is_known_on_every_version_that_has_its_cause(name, test, last):
    """Most runs do not show it, so a version's own record may lack it."""
    record = RECORDS[name]
    rare = [case for case in record.cases if test in case.id and case.outcome is Outcome.WRONG]
    assert rare
    for patch in range(8, last + 2):
        toolchain = replace(record.run.toolchain, version=f"0.1.{patch}")
        assert {run_status.fails(case, ISSUES, toolchain) for case in rare} == {patch > last}, patch


def test_a_mutant_is_excused_only_for_the_known_failure_of_its_twin():
    record = RECORDS["tilelang-0.1.8"]
    unbuilt = next(each for each in record.mutants if each.outcome is Outcome.COMPILE_ERROR)
    assert run_status.fails(replace(unbuilt, message="another error"), ISSUES, record.run.toolchain)
    assert run_status.fails(unbuilt, ISSUES, RECORDS["tilelang-0.1.9"].run.toolchain)


def test_every_env_of_the_default_matrix_has_a_record_from_a_gpu(tmp_path):
    listing = [sys.executable, "-m", "tox", "list", "--no-desc", "-d", f"--workdir={tmp_path}"]
    listed = subprocess.run(listing, cwd=CHECKOUT, capture_output=True, text=True, check=True)
    recorded = {record.run.env for record in RECORDS.values() if record.run.gpu}
    assert set(listed.stdout.split()) == recorded


def contents(folder):
    """With the page's data unpacked, since another zlib may pack the same data differently."""
    files = (path for pattern in ("*.*", "badges/*") for path in folder.glob(pattern))
    return {
        str(path.relative_to(folder)): re.sub(
            r'(?<=data-packed=")[^"]*', lambda found: repr(unpack(found[0])), path.read_text()
        )
        for path in files
    }


def test_the_report_is_generated_from_the_records(tmp_path):
    write_report(RECORDS.values(), ISSUES, tmp_path, rows(read_library_records(), read_libraries()))
    fresh, kept = contents(tmp_path), contents(CHECKOUT / "reports")
    stale = sorted({name for name, _ in fresh.items() ^ kept.items()})
    assert not stale, (
        "run: kernelgate report matrix/results matrix/libraries/results --output reports"
    )
    matrix, schema = (json.loads(kept[name]) for name in ("matrix.json", "matrix.schema.json"))
    jsonschema.validate(matrix, schema)
    size = sum(path.stat().st_size for path in tmp_path.rglob("*.*"))
    assert size / len(matrix["columns"]) < 80 * 2**10  # Each new release adds a column.


def test_no_known_issue_names_a_case_that_is_gone():
    tests = {test for suite in built_in_suites().values() for test in suite.tests} | {ROOT}
    starts = {re.split(r"[*[]", pattern)[0] for issue in ISSUES for pattern in issue.cases}
    assert [each for each in starts if not any(test.startswith(each) for test in tests)] == []


def test_the_opt_in_scheduler_holds_4_7_and_not_4_8():
    released = CHECKOUT / "tests/samples/format-1"
    old, bad, new = (read_record(released / f"cutlass-dsl-4.{n}.jsonl.gz") for n in (6, 7, 8))
    comparison = compare(old, bad)
    assert comparison.verdict is Verdict.HOLD
    assert [each.id.rpartition("::")[2] for each in comparison.having(Change.REGRESSION)] == [
        "test_provoked_by_opt_in",
        "test_tile_is_not_repeated[shape=optin-fixed=False]",
    ]
    assert "shape=optin" in describe(comparison, ISSUES)
    for baseline in (old, bad):  # These records are from before kernels were recorded.
        assert compare(baseline, new).verdict is Verdict.UNKNOWN
        assert compare(baseline, new, policy=Policy(kernels=False)).verdict is Verdict.UPGRADE


def test_a_recorded_spill_holds_4_9():
    comparison = compare(RECORDS["cutlass-dsl-4.7"], RECORDS["cutlass-dsl-4.9.0"])
    assert comparison.verdict is Verdict.HOLD
    assert "FlashAttentionForwardSm100: It spills registers" in describe(comparison, ISSUES)
