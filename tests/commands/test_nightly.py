"""`kernelgate nightly` in a made-up checkout, and the workflow's own steps with a local remote."""

import gzip
import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from typer.testing import CliRunner

from kernelgate.cli import app
from kernelgate.commands.library import BY_OPTION
from kernelgate.commands.nightly import collect, record
from kernelgate.commands.nightly.plan import is_new
from kernelgate.commands.nightly.task import (
    KNOWN_ISSUES,
    LIBRARIES,
    LIBRARY_RESULTS,
    RESULTS,
    TOX,
    parse_task,
)
from kernelgate.commands.trials import Trials
from kernelgate.envs import library_files, pip
from kernelgate.envs.failure import EnvFailure
from kernelgate.envs.session import RunResult
from kernelgate.errors import InputError, MachineError
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.library_records import write_library_record
from kernelgate.records.model import Sample, Unit
from kernelgate.records.outcomes import Outcome
from kernelgate.toolchains import TOOLCHAINS
from support import records
from support.libraries import library_record
from support.records import case, save
from support.sources import commit, git
from support.stages import real, simulated

WORKFLOW = Path(__file__).parents[2] / ".github/workflows/nightly.yml"
FOLDER, DSL = Path("reports/local/nightly"), "nvidia-cutlass-dsl"
OLD, NEW = "suites/made_up/t.py::old", "suites/made_up/t.py::new"
ISSUES = f"""
[recorded]
cutlass-dsl = ["4.7.1"]

[[issue]]
id = "old-bug"
title = "An old bug"
toolchain = "cutlass-dsl"
versions = ["4.7.1"]
cases = ["{OLD}"]
outcome = "compile-error"
message = "old error"
cause = "Made up."
link_kind = "not reported"
"""
HOSTILE = "@someone <img src=x> [a](http://b) `$(id)`"


def suites_on(version):
    """The old bug is in every release, and a new one from 4.8.0."""
    is_broken = Version(version) >= Version("4.8.0")
    new = case(NEW, "error", message=HOSTILE) if is_broken else case(NEW, "passed")
    old, fine = case(OLD, "compile-error", message="old error"), case(f"{OLD}er", "passed")
    return records.record(old, new, fine, version=version, gpu="H100")


def library_on(release, version="1.0", outcome="passed"):
    ran = [real("a", "a"), replace(real("b", "b", outcome), message="boom")]
    compiled, sample = [simulated("a", "a"), simulated("b", "b")], Sample(1, Unit.FILE, 0, 2, 9)
    return replace(library_record(compiled, ran, release=release, sample=sample), version=version)


def keep(made, task, folder=FOLDER):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / parse_task(task).file_name
    if "@" in task:
        write_library_record(made, path)
    else:
        plain = save(made, path.with_suffix(""))
        path.write_bytes(gzip.compress(plain.read_bytes()))
        plain.unlink()


@pytest.fixture
def offered(tmp_path, monkeypatch):
    """Enters a checkout that has 4.7.1 and lib 1.0 on record, and gives the index's releases."""
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")
    monkeypatch.setenv("KERNELGATE_CACHE", str(tmp_path / "cache"))
    keep(suites_on("4.7.1"), "cutlass-dsl-4.7.1", RESULTS)
    keep(library_on("4.7.1"), "lib==1.0@cutlass-dsl-4.7.1", LIBRARY_RESULTS)
    (LIBRARIES / "lib.toml").write_text('toolchain = "cutlass-dsl"\ntests = ["tests"]')
    KNOWN_ISSUES.mkdir()
    (KNOWN_ISSUES / "all.toml").write_text(ISSUES)
    TOX.write_text("[tox]\nenv_list =\n    cutlass-dsl-{4.7.1}\n    cutlass-3.8\n")
    index = {each.distribution: ["1.0"] for each in TOOLCHAINS.values()}
    index |= {DSL: ["4.6.0", "4.7.0", "4.7.1"], "lib": ["1.0"]}

    def releases(python, name, *options, pre=False):
        if name not in index:
            raise EnvFailure(Outcome.MACHINE_ERROR, "the index is out of reach")
        return sorted(map(Version, index[name]))

    monkeypatch.setattr(pip, "releases", releases)
    monkeypatch.setattr(library_files, "declared_range", lambda *_: SpecifierSet(">=4.7"))
    return index


def nightly(*args):
    return CliRunner().invoke(app, ["nightly", *args], catch_exceptions=False).stdout


def files():
    return {p: p.read_bytes() for p in Path().rglob("*") if p.is_file() and FOLDER not in p.parents}


@pytest.mark.parametrize(
    ("release", "expected"),
    {"4.9.1": 1, "5.0.0": 1, "4.7.2": 1, "4.9.0": 0, "4.7.0": 0, "4.8.0": 0, "4.6.9": 0}.items(),
)
def test_a_late_fix_of_a_series_is_new_and_a_release_that_was_left_out_is_not(release, expected):
    assert is_new(Version(release), {Version("4.7.1"), Version("4.9.0")}) == expected


def test_the_plan_has_what_is_new_and_nothing_else(offered):
    offered[DSL] += ["4.8.0rc1", "4.8.0+mine"]
    offered["lib"] += ["1.1b1"]
    assert nightly("plan") == ""
    offered[DSL] += ["4.8.0"]
    assert nightly("plan").split() == ["cutlass-dsl-4.8.0", "lib==1.0@cutlass-dsl-4.8.0"]
    offered["lib"] += ["1.1"]
    assert nightly("plan").split()[1:] == [f"lib==1.1@cutlass-dsl-{v}" for v in ("4.7.1", "4.8.0")]
    keep(library_on("4.8.0", "1.1"), "lib==1.1@cutlass-dsl-4.8.0", LIBRARY_RESULTS)
    assert nightly("plan").split()[1:] == ["lib==1.1@cutlass-dsl-4.7.1"]


def test_a_package_that_cannot_be_listed_is_an_error_and_holds_up_no_other(offered):
    offered[DSL] += ["4.8.0"]
    del offered["lib"]
    done = CliRunner().invoke(app, ["nightly", "plan"])
    assert (done.stdout, type(done.exception)) == ("cutlass-dsl-4.8.0\n", MachineError)
    assert "lib: the index is out of reach" in str(done.exception)


@pytest.mark.parametrize(
    "text", ["triton-$(id)", "../a==1@triton-3.6.0", "a==1/..@triton-3.6.0", "a@triton-3.6.0", "-x"]
)
def test_a_task_is_only_names_and_versions(text):
    with pytest.raises(InputError):
        parse_task(text)


@pytest.fixture
def machine(offered, monkeypatch):
    """Made-up runs in place of real envs. Gives the requests that libraries were run with."""
    requests = []

    def run(envs, args, settings, *rest):
        settings.results.mkdir(parents=True, exist_ok=True)
        save(suites_on(envs[0].rpartition("-")[2]), settings.record_path(envs[0]))

    def trial(self, spec, again=False):
        whole = suites_on(str(spec.name.version))
        return replace(whole, results={id: whole.results[id] for id in asked}), RunResult()

    def start(self, args, settings, timed, real_start=Trials.__init__):
        asked[:] = args
        real_start(self, [], settings, timed=timed)

    def run_library(request, settings):
        requests.append(request)
        made = library_on(request.releases[0].rpartition("-")[2], outcome="error")
        keep(made, f"{request.library}@{made.env}", settings.results)

    asked = []
    monkeypatch.setattr(record, "run", run)
    monkeypatch.setattr(record, "run_library", run_library)
    monkeypatch.setattr(Trials, "__init__", start)
    monkeypatch.setattr(Trials, "run", trial)
    return requests


def test_new_releases_become_a_change_once(offered, machine):
    offered[DSL] += ["4.7.2", "4.8.0", "4.9.0"]
    tasks = nightly("plan").split()
    nightly("record", *tasks)
    assert {each.sample for each in machine} == {Sample(1, Unit.FILE)}
    body = nightly("collect", *tasks)

    answer = "first bad release: cutlass-dsl-4.8.0; last good release: cutlass-dsl-4.7.2"
    assert f"`{NEW}`, which fails on `cutlass-dsl-4.9.0`: `{answer}`" in body
    assert "`lib 1.0` on `cutlass-dsl-4.7.2`: **fails**. `2 of 9 cases" in body
    assert "Before it, `1.0` on `cutlass-dsl-4.7.1`: works." in body
    untraced, extended = body.partition("## Not traced")[2].split("## Known issues extended")
    assert f"cutlass-dsl-4.8.0: new (1 error): {HOSTILE}" in untraced
    assert "lib 1.0 on cutlass-dsl-4.9.0: not traced (error, 1 case): boom" in untraced
    assert ("old" in untraced, "old-bug: confirmed by 1 case" in extended) == (False, True)
    assert not any(tag in MarkdownIt().render(body) for tag in ("<img", "<a "))

    (issue,) = read_known_issues(KNOWN_ISSUES)
    assert issue.versions == issue.recorded == ("4.7.1", "4.7.2", "4.8.0", "4.9.0")
    assert TOX.read_text().split()[3:] == ["cutlass-dsl-{4.7.1}", *tasks[:3], "cutlass-3.8"]
    matrix = json.loads(Path("reports/matrix.json").read_text())
    assert (len(matrix["columns"]), len(matrix["libraries"][0]["results"])) == (4, 4)

    before = files()
    assert (nightly("plan"), nightly("collect", *tasks), files()) == ("", "", before)


def test_a_new_release_leaves_out_what_the_last_record_was_told_to(offered, machine):
    left_out = {"tests/slow.py": BY_OPTION, "tests/mended.py": "The library's file said so."}
    last = replace(library_on("4.7.1"), left_out=left_out)
    keep(last, "lib==1.0@cutlass-dsl-4.7.1", LIBRARY_RESULTS)
    nightly("record", "lib==1.0@cutlass-dsl-4.8.0")
    assert [each.left_out for each in machine] == [["tests/slow.py"]]


def test_a_run_that_the_machine_cut_short_leaves_no_record(offered, machine, monkeypatch):
    lost = records.record(case(OLD, "passed"), case(NEW, "machine-error"), version="4.8.0")
    keep(suites_on("4.8.0"), "cutlass-dsl-4.8.0")
    monkeypatch.setitem(globals(), "suites_on", lambda version: lost)
    with pytest.raises(MachineError, match="gave no answer"):
        nightly("record", "cutlass-dsl-4.8.0")
    assert not any(path.is_file() for path in FOLDER.iterdir())


def test_a_library_that_never_reached_the_gpu_is_tried_again(offered):
    lost = [case(".", "machine-error", scope=True)]
    keep(library_record([simulated("a", "a")], lost, release="4.8.0"), "lib==1.0@cutlass-dsl-4.8.0")
    with pytest.raises(InputError, match="gave no answer"):
        nightly("collect", "lib==1.0@cutlass-dsl-4.8.0")


@pytest.mark.parametrize(
    ("instead", "question"),
    [
        ([case(NEW, "unsupported", message="no such op")], "unsupported: no such op"),
        ([case(NEW, "skipped")], "skipped"),
        ([case(NEW, "compiled")], "compiled, not run"),
        ([], "absent"),
    ],
)
def test_a_release_that_fails_nothing_by_running_less_is_a_question(offered, instead, question):
    made = records.record(case(f"{OLD}er", "passed"), *instead, version="4.8.0", gpu="H100")
    keep(made, "cutlass-dsl-4.8.0")
    body = nightly("collect", "cutlass-dsl-4.8.0")
    assert f"1 case that went further on cutlass-dsl-4.7.1, now {question}`\n  - `{NEW}`" in body


def test_a_release_whose_kernels_went_unseen_is_a_question(offered):
    cases = [case(name, "passed", toolchains={}) for name in (NEW, f"{OLD}er")]
    keep(records.record(*cases, version="4.8.0", gpu="H100"), "cutlass-dsl-4.8.0")
    assert "not green: no case built a kernel" in nightly("collect", "cutlass-dsl-4.8.0")


def test_a_library_of_an_unknown_toolchain_is_a_problem_of_the_plan(offered):
    (LIBRARIES / "lib.toml").write_text('toolchain = "trition"')
    with pytest.raises(MachineError, match="the toolchain of lib must be one of"):
        nightly("plan")


def test_only_whole_records_of_the_planned_tasks_are_taken(offered):
    tasks = [f"cutlass-dsl-4.8.{n}" for n in range(4)] + ["lib==1.1@cutlass-dsl-4.7.1"]
    keep(suites_on("4.9.0"), tasks[0])
    keep(records.record(case(OLD, "not-run"), version="4.8.1"), tasks[1])
    (FOLDER / f"{tasks[2]}.jsonl.gz").write_text("damaged")
    keep(library_on("4.7.1"), tasks[4])
    keep(suites_on("4.9.0"), "cutlass-dsl-4.9.0")
    before = files()
    with pytest.raises(InputError, match=r"4\.8\.3: its job left no record"):
        nightly("collect", *tasks)
    assert files() == before

    keep(suites_on("4.7.2"), "cutlass-dsl-4.7.2")
    body = nightly("collect", *tasks, "cutlass-dsl-4.7.2")
    assert body.partition("## Not recorded")[2].partition("##")[0].count("\n- ") == len(tasks)
    assert "Nothing: every failure has a listed cause." in body
    assert len(list(Path("matrix").rglob("*.gz"))) == 3


def test_a_long_description_is_cut_at_a_line(offered, monkeypatch):
    monkeypatch.setattr(collect, "MAX_BODY", 150)
    keep(suites_on("4.8.0"), "cutlass-dsl-4.8.0")
    kept, _, notice = nightly("collect", "cutlass-dsl-4.8.0").rpartition("\n\n")
    assert (len(kept) <= 150, kept.count("`") % 2, notice[:9]) == (True, 0, "Cut short")


def step(job, name, tmp_path, **variables):
    """Run a step's script with a `gh` that notes its arguments and prints the file `prs`."""
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"][job]["steps"]
    (script,) = (each["run"] for each in steps if each.get("name") == name)
    gh = 'gh() { echo "$*" >> "$RUNNER_TEMP/gh"; [ "$2" != list ] || cat "$RUNNER_TEMP/prs"; }\n'
    variables |= {"RUNNER_TEMP": tmp_path, "GITHUB_OUTPUT": tmp_path / "output"}
    variables |= {"GITHUB_REF_NAME": "main", "GITHUB_RUN_ID": "7", "GITHUB_RUN_ATTEMPT": "1"}
    subprocess.run(
        ["bash", "-eo", "pipefail", "-c", gh + script], env=os.environ | variables, check=True
    )


def test_the_workflow_opens_one_change_and_then_adds_to_it(offered, tmp_path):
    git(tmp_path, "init", "--bare", "remote")
    git(Path(), "init")
    commit(Path())
    git(Path(), "remote", "add", "origin", str(tmp_path / "remote"))
    for task, branch in (("4.8.0", ""), ("4.9.0", "nightly/7-1"), ("4.9.0", "nightly/7-1")):
        keep(suites_on(task), f"cutlass-dsl-{task}", tmp_path / "records")
        body = nightly("collect", f"--results={tmp_path}/records", f"cutlass-dsl-{task}")
        (tmp_path / "body.md").write_text(body)
        step("change", "Open the change, or add to it", tmp_path, OPEN=branch)
    calls = [line.split()[1] for line in (tmp_path / "gh").read_text().splitlines()]
    assert calls == ["setup-git", "create", "setup-git", "comment"]
    log = git(tmp_path / "remote", "log", "--format=%b", "-2", "nightly/7-1")
    assert log.split() == [f"{RESULTS}/cutlass-dsl-{v}.jsonl.gz" for v in ("4.9.0", "4.8.0")]
    assert git(Path(), "status", "--porcelain") == ""


@pytest.mark.parametrize(("own", "found"), [("mine", ""), ("nightly/3-1", "nightly/3-1")])
def test_the_workflow_never_continues_a_fork(tmp_path, own, found):
    heads = {"nightly/2-1": True, "nightly/$(id)": False, own: False}
    listed = [{"headRefName": name, "isCrossRepository": fork} for name, fork in heads.items()]
    (tmp_path / "prs").write_text(json.dumps(listed))
    step("plan", "Find the open change", tmp_path)
    assert (tmp_path / "output").read_text() == f"branch={found}\n"
