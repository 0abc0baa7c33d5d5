"""The user's files: when an earlier record may stand for a run, and what a build is given."""

from dataclasses import replace
from pathlib import Path

import pytest

from kernelgate.envs import reuse
from kernelgate.envs.pins.model import Dependency
from kernelgate.envs.projects import Project
from kernelgate.envs.spec import SuiteSource
from kernelgate.machine import digests, hardware
from kernelgate.records.outcomes import RED, Outcome
from support.records import case, record, save
from support.sources import commit, git, write_project

FILES = (
    *("conftest.py", "repo/.gitignore", "repo/lib/kernel.py", "repo/ignored/kernel.so"),
    *("repo/sub/tests/test_a.py", "repo/sub/out/a.jsonl", "repo/sub/.venv/pyvenv.cfg"),
    *(
        "repo/sub/__pycache__/a.pyc",
        "linked/data",
        "imported/a.py",
        "other/test_b.py",
        "other/a.py",
    ),
    *("site/a-1.dist-info/RECORD", "package/cli.py", "unrelated/a.py"),
)


@pytest.fixture
def fingerprint(tmp_path, monkeypatch):
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("ignored")
    (tmp_path / "repo/link").symlink_to(tmp_path / "linked")
    (tmp_path / "repo/loop").symlink_to(tmp_path / "repo")
    commit(tmp_path / "repo")
    monkeypatch.chdir(tmp_path / "repo/sub")
    monkeypatch.setattr(reuse, "PACKAGE", tmp_path / "package")
    monkeypatch.setattr(reuse.toolkit, "installed", lambda: iter(()))

    def fingerprint(*args, env="recipe", **variables):
        args = ["tests/test_a.py::test_a", "../../other/test_b.py", *args]
        variables["PYTHONPATH"] = str(tmp_path / "imported")
        without = {Path("out").resolve()}
        return reuse.fingerprint(
            env, [tmp_path / "site"], args, variables, without, SuiteSource.USER
        )

    return fingerprint


@pytest.mark.parametrize("name", FILES)
def test_an_edit_counts_wherever_a_test_could_see_it(fingerprint, tmp_path, name):
    before = fingerprint()
    (tmp_path / name).write_text("IGNORED")
    unseen = any(part in name for part in ("/out/", ".venv", "__pycache__", "unrelated"))
    assert (fingerprint() == before) is unseen


def test_so_do_the_arguments_the_variables_the_env_and_the_gpu(fingerprint, monkeypatch):
    seen = [fingerprint(), fingerprint("-k", "a"), fingerprint(FAST="1"), fingerprint(env="new")]
    assert fingerprint(SHLVL="2", GITHUB_RUN_ID="7") == seen[0]
    for model, driver in (("H100", "580"), ("H200", "580"), ("H200", "590")):
        monkeypatch.setattr(hardware, "find_device", lambda m=model: hardware.Device(m, "sm_90a"))
        monkeypatch.setattr(hardware, "driver_version", lambda d=driver: d)
        seen.append(fingerprint())
    assert len(set(seen) - {None}) == 7


def test_there_is_none_where_it_cannot_be_told(fingerprint, monkeypatch):
    assert fingerprint("--lf") is None
    monkeypatch.setattr(reuse, "MAX_FILES", 3)
    assert fingerprint() is None


@pytest.mark.parametrize("outcome", Outcome)
def test_only_a_record_without_a_failure_is_kept(tmp_path, outcome):
    cache, kept = (
        reuse.RecordCache(tmp_path / "kept", reuse=True),
        record(case("t.py::a", outcome)),
    )
    cache.keep("key", save(record(case("t.py::a", "passed")), tmp_path / "earlier.jsonl"))
    cache.keep("key", save(kept, tmp_path / "a.jsonl"))
    assert cache.fetch("key", tmp_path / "b.jsonl", lambda _: kept) is (outcome not in RED)
    assert not replace(cache, reuse=False).fetch("key", tmp_path / "b.jsonl", lambda _: kept)


def test_a_skip_is_reused_only_while_it_repeats(project, wheelhouse, tmp_path):
    for version in ("4.7.0", "4.7.1"):
        wheelhouse.add_dsl(version)
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.write(
        test_a="""
        import cutlass, os, pytest
        def test_passes(): print("IT RAN")
        def test_needs_data():
            if cutlass.__version__ == "4.7.1" or not os.path.exists("../data"): pytest.skip()
        """,
        test_b="import pytest; pytest.importorskip('absent')",
    )

    def gate():
        sides = ("cutlass-dsl-4.7.0", "cutlass-dsl-4.7.1", "--require=compile")
        output = project.run(
            "kernelgate", "gate", *sides, "--", ".", "-sokernelgate_preload="
        ).stdout
        return "baseline is reused" in output, output.count("IT RAN"), "passed -> skipped" in output

    assert [gate(), gate()] == [(False, 2, False), (True, 1, False)]
    (tmp_path / "data").touch()
    assert gate() == (False, 2, True)


@pytest.mark.parametrize("in_git", [True, False])
def test_a_project_is_built_without_the_output_of_earlier_builds(tmp_path, in_git):
    for name in (
        "setup.py",
        "build/stale.o",
        "src/a.egg-info/SOURCES.txt",
        ".gitignore",
        "env/pyvenv.cfg",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("build\n*.egg-info")
    if in_git:
        commit(tmp_path)
    (tmp_path / "src/new.py").touch()
    names = {file.name for file in digests.build_inputs(tmp_path, exclude=[tmp_path])}
    assert names == {"setup.py", ".gitignore", "new.py"}


def test_a_copy_has_the_whole_checkout_and_a_history_of_its_own(tmp_path):
    write_project(tmp_path / "repo/python", "mine", "1", {"mine.py": ""})
    (tmp_path / "repo/kernel.cu").write_text("committed")
    (tmp_path / "repo/python/link.cu").symlink_to("../kernel.cu")
    commit(tmp_path / "repo")
    git(tmp_path / "repo", "tag", "v1")
    (tmp_path / "repo/kernel.cu").write_text("edited")
    copy = Project.of(Dependency(None, folder=tmp_path / "repo/python"), ()).copy(
        tmp_path / "scratch"
    )
    assert (copy / "link.cu").read_text() == "edited"
    assert git(copy, "describe", "--tags", "--dirty") == "v1-dirty\n"
    assert git(copy, "status", "--short") == " M ../kernel.cu\n"
    git(copy, "tag", "--delete", "v1")
    assert git(tmp_path / "repo", "tag") == "v1\n"
