"""`kernelgate confirm` lists a known issue for a release only as its record allows."""

from dataclasses import replace

import pytest

from kernelgate.commands.confirm import confirm
from kernelgate.errors import InputError
from kernelgate.records import Mutant
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.library_records import SUFFIX, write_library_record
from kernelgate.records.outcomes import Outcome
from support.libraries import library_record
from support.records import case, record, save

HEAD = '# A comment.\n[recorded]\ncutlass-dsl = ["4.7.1", "4.10.0"]\n'
ENTRY = """
[[issue]]
id = "{0}"
title = "t"
toolchain = "cutlass-dsl"
versions = {1}  # A remark.
cases = ["suites/t.py::{0}"]
outcome = "wrong"
message = "got 8"
race = {2}
cause = "c"
link_kind = "not reported"
"""
BOTH, ONE = ["4.7.1", "4.10.0"], ["4.10.0"]


def result(outcome, message=""):
    return case("suites/t.py::a", outcome, message=message)


@pytest.fixture
def run(tmp_path):
    def run(text, *cases, write=True, **fields):
        (listed := tmp_path / "issues.toml").write_bytes(text.encode())
        made = record(*cases, case("suites/t.py::b", "passed"), version="4.9.0")
        path = save(replace(made, run=replace(made.run, **fields)), tmp_path / "r.jsonl")
        return confirm([path], listed, write=write), listed

    return run


@pytest.mark.parametrize(
    ("versions", "race", "ended", "listed", "code", "reason"),
    [
        (ONE, "false", result("wrong", "got 8"), True, 0, "confirmed by 1 case, as on 4.10.0"),
        (BOTH, "false", result("passed"), False, 0, ""),
        (ONE, "false", result("wrong", "got 9"), False, 1, "a lists another failure"),
        (ONE, "true", result("hang"), False, 1, "like a known issue of 4.10.0, not confirmed"),
        (BOTH, "true", result("passed"), True, 0, "a race can end in any way"),
        (BOTH, "false", result("compiled"), True, 0, "not confirmed, and kept from 4.7.1 and"),
        (ONE, "false", result("compiled"), True, 0, "kept from 4.10.0: some of its cases were not"),
        (ONE, "true", result("passed"), False, 0, ""),
        (BOTH, "false", result("compile-error", "no layout"), True, 1, "new (1 compile-error)"),
        (["4.9.0"], "false", result("passed"), True, 1, "is listed, and no longer reproduces"),
    ],
)
def test_what_a_record_decides(run, capsys, versions, race, ended, listed, code, reason):
    got, path = run(HEAD + ENTRY.format("a", versions, race), ended)
    (issue,) = read_known_issues(path)
    assert (got, "4.9.0" in issue.versions) == (code, listed)
    assert issue.recorded == ("4.7.1", "4.9.0", "4.10.0")
    assert reason in capsys.readouterr().err


def test_only_the_lists_change_and_only_once(run, capsys):
    entries = ENTRY.format("b", BOTH, "false") + ENTRY.format("a", '["4.10.0"]', "false")
    text = "\ufeff" + (HEAD + entries).replace("\n", "\r\n")
    failed = result("wrong", "got 8")
    assert run(text, failed, write=False)[1].read_bytes().decode() == text
    assert '+versions = ["4.9.0", "4.10.0"]  # A remark.' in capsys.readouterr().out
    written = run(text, failed)[1].read_bytes().decode()
    assert written == text.replace('"4.10.0"]', '"4.9.0", "4.10.0"]')
    capsys.readouterr()
    run(written, failed)
    assert capsys.readouterr() == ("", "")


def test_a_release_that_was_only_compiled_goes_on_inheriting(run):
    text = HEAD + ENTRY.format("a", BOTH, "false")
    assert run(text, result("compiled"), gpu=None, arch=None)[1].read_text() == text


def test_a_run_with_another_seed_confirms_nothing(run):
    text = HEAD + ENTRY.format("a", ONE, "false")
    code, path = run(text, result("wrong", "got 8"), seed=3)
    assert (code, path.read_text()) == (1, text)


def test_a_file_that_cannot_be_edited_is_left_as_it_is(run, tmp_path):
    text = HEAD + ENTRY.format("a", ONE, "false").replace("versions", '"versions"')
    with pytest.raises(InputError, match="cannot edit"):
        run(text, result("wrong", "got 8"))
    assert (tmp_path / "issues.toml").read_text() == text


@pytest.mark.parametrize(
    ("entry", "cases", "kept"),
    [
        (ENTRY + 'libraries = "cu13"', [result("passed")], True),
        (ENTRY + 'libraries = "cu1*"', [result("passed")], False),
        (ENTRY + "provoked = true", [result("compiled")], True),
        (ENTRY.replace("wrong", "error"), [], True),
        (ENTRY.replace("wrong", "error"), [result("skipped")], True),
        (ENTRY.replace("wrong", "error"), [result("compiled")], False),
        (ENTRY.replace("wrong", "import-error").replace("::{0}", ""), [], False),
    ],
    ids=["other build", "own build", "provoked", "absent", "skipped", "built", "imported"],
)
def test_a_release_keeps_the_inherited_issues_that_its_record_did_not_try(run, entry, cases, kept):
    (issue,) = read_known_issues(run(HEAD + entry.format("a", BOTH, "false"), *cases)[1])
    assert ("4.9.0" in issue.versions, "4.9.0" in issue.recorded) == (kept, True)


@pytest.mark.parametrize(
    ("ended", "question"),
    [
        (result("not-run"), "1 planned case did not run"),
        (
            replace(result("passed"), mutant=Mutant(Outcome.WRONG, "suites/t.py::b")),
            "a planted bug was not caught",
        ),
    ],
)
def test_a_run_that_is_red_without_a_failure_is_left_to_a_person(run, capsys, ended, question):
    assert run(HEAD, ended)[0] == 1
    assert question in capsys.readouterr().err


@pytest.mark.parametrize("remark", ["# On an H100.", "# See [1]."])
def test_a_remark_inside_a_list_is_not_lost(run, tmp_path, remark):
    text = HEAD + ENTRY.format("a", f'[\n  "4.10.0",  {remark}\n]', "false")
    with pytest.raises(InputError, match="cannot edit"):
        run(text, result("wrong", "got 8"))
    assert (tmp_path / "issues.toml").read_text() == text


def test_a_record_whose_version_is_no_release_adds_nothing(run):
    text = HEAD + ENTRY.format("a", BOTH, "false")
    unknown = replace(record().run.toolchain, version="main")
    assert run(text, toolchain=unknown)[1].read_text() == text


def test_the_records_of_libraries_alone_are_refused(tmp_path):
    write_library_record(library_record([]), tmp_path / f"lib{SUFFIX}")
    with pytest.raises(InputError, match="records of libraries"):
        confirm([tmp_path], tmp_path, write=False)
