"""matrix/results, matrix/known-issues.toml and reports/ agree with each other."""

from pathlib import Path

import pytest

from kernelgate import health
from kernelgate.gate import Change, Verdict, compare
from kernelgate.gate.text import describe
from kernelgate.known_issues import read_known_issues
from kernelgate.outcomes import Require
from kernelgate.records import read_record
from kernelgate.records.reader import records_in
from kernelgate.report import write_report

CHECKOUT = Path(__file__).parents[1]
ISSUES = read_known_issues()
RECORDS = {
    path.name.removesuffix(".jsonl.gz"): read_record(path)
    for path in records_in(CHECKOUT / "matrix" / "results")
}


@pytest.mark.parametrize("name", RECORDS)
def test_every_failure_is_explained(name):
    record = RECORDS[name]
    assert health.unexplained(record, ISSUES) == []
    assert record.broken or health.shortfall(record, Require.COMPILE) is None
    assert [issue.id for issue in ISSUES if issue.fixed_in(record)] == []


def test_the_report_is_generated_from_the_records(tmp_path):
    write_report(RECORDS.values(), ISSUES, tmp_path)
    for generated in tmp_path.iterdir():
        is_current = (CHECKOUT / "reports" / generated.name).read_text() == generated.read_text()
        assert is_current, "run: kernelgate report matrix/results --output reports"


def test_the_opt_in_scheduler_holds_4_7_and_not_4_8():
    old, bad, new = (RECORDS[f"cutlass-dsl-{version}"] for version in ("4.6", "4.7", "4.8"))
    comparison = compare(old, bad)
    assert comparison.verdict is Verdict.HOLD
    assert [each.id.rpartition("::")[2] for each in comparison.having(Change.REGRESSION)] == [
        "test_provoked_by_opt_in",
        "test_tile_is_not_repeated[shape=optin-fixed=False]",
    ]
    assert "shape=optin" in describe(comparison, ISSUES)
    assert compare(bad, new).verdict is compare(old, new).verdict is Verdict.UPGRADE
