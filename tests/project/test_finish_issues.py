"""tools/finish_issues.py gives an entry the versions and the answers that are on record."""

import runpy
import shutil
from pathlib import Path

import pytest

from kernelgate.records.known_issues import read_known_issues

CHECKOUT = Path(__file__).parents[2]
main = runpy.run_path(str(CHECKOUT / "tools" / "finish_issues.py"))["main"]
LISTED = {issue.id: issue for issue in read_known_issues()}
ENTRY = """\
# A comment.
[[issue]]
id = "new"
title = "New"
toolchain = "cutlass-dsl"
{versions}
cases = ["{case}"]
outcome = "wrong"
message = " wrong)"
cause = "Known."
link_kind = "not reported"
"""


@pytest.fixture
def matrix(tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "known-issues").mkdir()
    (tmp_path / "known-issues" / "recorded.toml").write_text(
        '[recorded]\ncutlass-dsl = ["4.7.1", "4.8.1"]'
    )
    for version in ("4.7", "4.8"):
        shutil.copy(
            CHECKOUT / f"matrix/results/cutlass-dsl-{version}.jsonl.gz", tmp_path / "results"
        )
    return tmp_path


def finished(matrix, case, versions):
    file = matrix / "known-issues" / "new.toml"
    file.write_text(ENTRY.format(case=case, versions=versions))
    status = main(["--matrix", str(matrix)])
    assert file.read_text().startswith("# A comment.\n")
    return status, read_known_issues(file.parent)[0]


@pytest.mark.parametrize(
    ("model", "given", "versions", "open_since"),
    [
        ("dsl-unsigned-abs", 'open_since = "4.8.1"', (), "4.7.1"),
        ("dsl-unsigned-abs", 'versions = ["4.5.0"]', ("4.5.0", "4.7.1", "4.8.1"), None),
        ("dsl-vector-negative-zero", 'open_since = "4.5.0"', ("4.5.0", "4.7.1"), None),
    ],
)
def test_an_entry_gets_what_is_on_record(matrix, model, given, versions, open_since):
    status, issue = finished(matrix, LISTED[model].cases[0], given)
    assert (status, issue.message) == (0, "")
    assert (issue.versions, issue.open_since) == (versions, open_since)
    assert (issue.answers, issue.error_maps) == (LISTED[model].answers, LISTED[model].error_maps)
    assert main(["--matrix", str(matrix), "new"]) == 0
    assert read_known_issues(matrix / "known-issues") == (issue,)


def test_an_entry_whose_case_passes_is_left_and_named(matrix, capsys):
    status, issue = finished(matrix, "*[program=counted_while]", 'open_since = "4.5.0"')
    assert (status, issue.answers, issue.open_since) == (1, (), "4.5.0")
    assert capsys.readouterr().out == "new: no failure on record; gone on 4.7.1, 4.8.1\n"


def test_a_failure_that_another_entry_explains_is_not_taken(matrix):
    shutil.copy(
        CHECKOUT / "matrix/known-issues/cutlass-dsl/operations.toml", matrix / "known-issues"
    )
    status, issue = finished(matrix, LISTED["dsl-unsigned-abs"].cases[0], 'open_since = "4.5.0"')
    assert (status, issue.answers) == (1, ())
