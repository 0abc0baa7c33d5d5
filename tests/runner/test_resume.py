"""Finishing an interrupted record."""

import gzip
import os
import signal
from dataclasses import replace

import pytest

from kernelgate.envs.selection import Selection
from kernelgate.errors import InputError
from kernelgate.machine import digests
from kernelgate.records import ROOT, read_record, resume
from kernelgate.records.model import Shard
from support.project import eventually
from support.records import case, record, save

RESUME = "--kernelgate-resume"

SUITE = """
import os, pathlib, time, pytest

@pytest.mark.parametrize("name", "abcd")
def test_case(name):
    with open("ran.txt", "a") as file:
        file.write(name)
    if name == os.environ.get("WAITS"):
        time.sleep(50)
    if name == os.environ.get("NO_MEMORY"):
        raise MemoryError
    assert name != os.environ.get("FAILS")
"""


def ran(project):
    """The cases that were started since the last call."""
    path = project.root / "ran.txt"
    names = path.read_text() if path.exists() else ""
    path.unlink(missing_ok=True)
    return names


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_only_the_rest_runs(project, interruption):
    project.write(test_a=SUITE)
    project.env["WAITS"] = "c"
    log = project.root / "ran.txt"
    with project.start(*project.pytest_args(RESUME)) as process:  # There is no record yet.
        assert eventually(lambda: log.exists() and log.read_text() == "abc")
        os.killpg(process.pid, interruption)
    before, _ = project.record, ran(project)
    del project.env["WAITS"]
    assert (project.pytest(RESUME).returncode, ran(project)) == (0, "cd")
    assert set(project.outcomes.values()) == {"passed"}
    assert project.record.run == before.run
    assert project.record.cases[:2] == before.cases[:2]


def test_a_failure_stays_but_a_machine_error_and_a_cut_line_are_run_again(project):
    project.write(test_a=SUITE)
    project.env |= {"FAILS": "a", "NO_MEMORY": "b"}
    project.pytest()
    path = project.root / "run.jsonl"
    path.write_bytes(path.read_bytes()[:-20])
    del project.env["FAILS"], project.env["NO_MEMORY"]
    ran(project)
    done = project.pytest(RESUME, "-n1")
    assert (done.returncode, ran(project)) == (1, "bd")
    assert "rerun.jsonl 'test_a.py::test_case[a]'" in done.stdout
    assert list(project.outcomes.values()) == ["wrong", "passed", "passed", "passed"]
    assert not project.record.cut_off


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("@pytest.mark.xfail\ndef test_b(): assert False", 0),
        ("@pytest.mark.xfail(strict=True)\ndef test_b(): pass", 1),
        ("@mutants(unseen='wrong')\ndef test_b(mutant): pass", 1),
    ],
)
def test_a_finished_record_ends_as_it_did(project, source, code):
    imports = "import pytest\nfrom kernelgate.case.marks import mutants\n"
    project.write(test_a=f"{imports}def test_a(): pass\n{source}")
    assert project.pytest().returncode == code
    before = (project.root / "run.jsonl").read_text()
    assert project.pytest(RESUME).returncode == code
    assert (project.root / "run.jsonl").read_text() == before


def test_a_refusal_leaves_the_record_alone(project):
    project.write(test_a=SUITE, kernels__gemm="BLOCK = 64")
    project.env["FAILS"] = "b"
    project.pytest("-x")
    before, _ = (project.root / "run.jsonl").read_bytes(), ran(project)
    refusals = {"which this run has not selected": project.pytest(RESUME, "-k", "[b]")}
    project.write(kernels__gemm="BLOCK = 128")
    refusals["differ in the tests' sources"] = project.pytest(RESUME)
    for reason, done in refusals.items():
        assert (done.returncode, reason in done.stdout) == (4, True)
    assert ((project.root / "run.jsonl").read_bytes(), ran(project)) == (before, "")


def test_a_shard_of_an_env_outlasts_a_start_that_fails(project, wheelhouse):
    wheelhouse.add_dsl("4.7.0")
    project.write(test_a=SUITE)
    own = ("kernelgate", "run", "cutlass-dsl-4.7.0", "--results=out", "--shard=1/2", "--resume")
    own += ("--no-kernels",)
    tests = ("--", "test_a.py", "-o", "kernelgate_preload=")
    project.env["NO_MEMORY"] = "c"
    assert project.run(*own, *tests).returncode == 1
    path = project.root / "out" / "cutlass-dsl-4.7.0.shard-1-of-2.jsonl"
    before, _ = path.read_bytes(), ran(project)
    del project.env["NO_MEMORY"]
    done = project.run(*own, "--require=run", *tests)
    assert (done.returncode, "no GPU is visible" in done.stdout) == (1, True)
    assert path.read_bytes() == before
    assert (project.run(*own, *tests).returncode, ran(project)) == (0, "c")
    assert [each.outcome for each in read_record(path).cases] == ["passed", "not-run"] * 2
    assert list(path.parent.glob("*.jsonl")) == [path]


@pytest.mark.parametrize("option", ["--resume", RESUME, "--kernelgate-shard=1/2"])
def test_an_option_on_the_wrong_side_of_the_dashes(option):
    with pytest.raises(InputError, match="kernelgate run"):
        Selection(["-x", option])


def test_a_gzipped_record_is_not_overwritten_with_text(project):
    path = project.root / "run.jsonl.gz"
    before = gzip.compress(
        save(record(case("t.py::a", "passed")), path.with_suffix("")).read_bytes()
    )
    path.write_bytes(before)
    done = project.pytest("--kernelgate", path, RESUME)
    assert ("plain text" in done.stdout, path.read_bytes()) == (True, before)


def test_without_a_result_there_is_nothing_to_keep(tmp_path):
    path = tmp_path / "run.jsonl"
    assert resume.read_interrupted(path) is None
    for text in ("", '{"type": "run", "form'):
        path.write_text(text)
        assert resume.read_interrupted(path) is None
    broken, unrun = case(ROOT, "import-error", scope=True), case("t.py::a", "not-run")
    for made_up in (record(), record(broken), record(unrun)):
        assert resume.read_interrupted(save(made_up, path)) is None
    path.write_text("the user's notes")
    with pytest.raises(InputError, match="not a sound record"):
        resume.read_interrupted(path)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"packages": {"torch": "2.12"}}, r"the packages \(torch\)"),
        ({"gpu": "H200"}, "the GPU"),
        ({"driver": "590"}, "the driver"),
        ({"seed": 1}, "the seed"),
        ({"target": "sm_100a"}, "the target"),
        ({"sanitizer": "memcheck"}, "the sanitizer"),
        ({"shard": Shard(1, 2)}, "the shard"),
        ({"sources": None}, "the tests' sources"),
    ],
)
def test_another_run_is_refused(tmp_path, change, reason):
    run = record(sources="a").run
    resume.check_run(tmp_path, run, replace(run, started="later"))
    with pytest.raises(InputError, match=reason):
        resume.check_run(tmp_path, run, replace(run, **change))


def test_what_cannot_be_checked_is_refused(tmp_path):
    with pytest.raises(InputError, match="no digest"):
        resume.check_run(tmp_path, record().run, record().run)


def test_the_plan_must_be_the_same(tmp_path):
    a, b = case("t.py::a", "passed", shard=1), case("t.py::b", "not-run", shard=2)
    earlier = record(case("t.py", "flaky"), a, b)
    resume.check_plan(tmp_path, earlier, record(b, a).results)
    for cases, reason in (
        ([a], "it lists t.py::b"),
        ([a, b, case("t.py::c", "not-run")], "it does not list t.py::c"),
        ([a, replace(b, shard=1)], "split"),
    ):
        with pytest.raises(InputError, match=reason):
            resume.check_plan(tmp_path, earlier, record(*cases).results)


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("src/kernels/gemm.cu", True),
        ("src/build/__init__.py", True),
        ("pyproject.toml", True),
        ("tests/run.log", False),
        ("build/lib/gemm.py", False),
        (".cache/kernel.cu", False),
    ],
)
def test_the_digest_is_of_sources_wherever_the_project_lies(tmp_path, file, counts):
    for checkout in ("one", "other"):
        (tmp_path / checkout / "tests").mkdir(parents=True)
        (tmp_path / checkout / "pyproject.toml").touch()
    (tmp_path / "other" / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "other" / file).write_text("changed")
    one = digests.source_digest(tmp_path / "one", ["tests"])
    assert (one != digests.source_digest(tmp_path, ["other/tests"])) is counts


def test_a_project_too_large_has_no_digest(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "MAX_SOURCES", 5)
    assert digests.source_digest(tmp_path, []) is None
