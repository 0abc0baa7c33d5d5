"""The commands that run no test: known, releases and doctor."""

from dataclasses import replace

import pytest

from kernelgate import machine
from kernelgate.commands import doctor, known
from kernelgate.commands.releases import newer_releases
from kernelgate.envs.host import Host
from kernelgate.errors import MachineError
from kernelgate.known_issues import KnownIssue
from kernelgate.outcomes import Outcome
from support.records import case, record

A = "t.py::a"
TEXTS = {"message": "m", "cause": "c", "workaround": "w", "link": "https://example.invalid/1"}
ISSUE = KnownIssue(
    "i", "Tiles repeat", "cutlass-dsl", (A,), Outcome.WRONG, versions=("4.7.1",), **TEXTS
)


@pytest.fixture
def describe(monkeypatch):
    outcomes = {"4.5.0": "passed", "4.7.0": "compiled", "4.7.1": "wrong", "4.8.0": "hang"}
    records = [record(case(A, outcome), version=version) for version, outcome in outcomes.items()]
    monkeypatch.setattr(known, "recorded", lambda toolchain: records)
    return lambda pins, *issues: known.describe_known([pins], issues)


@pytest.mark.parametrize(
    "pins", ["cutlass-dsl-4.7.1", "cutlass-dsl-4.7", "nvidia_cutlass_dsl>=4.7"]
)
def test_the_nearest_version_is_one_that_a_record_shows_to_be_clear(describe, pins):
    text = describe(pins, ISSUE)
    assert "1 known issue\n\n  Tiles repeat" in text
    assert text.endswith("Nearest version without them: cutlass-dsl-4.5.0")


def test_without_such_a_record_it_says_so(describe):
    text = describe("cutlass-dsl-4.7.1", replace(ISSUE, cases=("t.py::other",)))
    assert (
        "without them: cutlass-dsl-4.8.0\n    It is not listed as affected, but no record" in text
    )


def test_a_release_that_was_never_run_is_not_called_clean(describe):
    still_open = replace(ISSUE, id="o", versions=(), open_since="4.5.0")
    text = describe("cutlass-dsl-5.0", ISSUE, still_open)
    assert "1 known issue\n  No run of it is recorded" in text
    assert "No version is known to be without them" in text


def test_an_issue_of_one_build_is_listed_for_that_build(describe, tmp_path):
    issue = replace(ISSUE, libraries="cu13")
    assert "no known issues" in describe("cutlass-dsl-4.7.1", issue)
    frozen = tmp_path / "frozen.txt"
    frozen.write_text("nvidia-cutlass-dsl==4.7.1\nnvidia-cutlass-dsl-libs-cu13==4.7.1")
    for pins in ("cutlass-dsl-4.7.1-cu13", "nvidia-cutlass-dsl[cu13]==4.7.1", str(frozen)):
        assert "1 known issue" in describe(pins, issue)


@pytest.mark.usefixtures("wheelhouse")
def test_known_answers_from_the_package_with_no_index(project):
    (project.root / "pins.txt").write_text("nvidia-cutlass-dsl==4.7.1")
    done = project.run("kernelgate", "known", "pins.txt")
    assert done.returncode == 0
    assert "dsl-opt-in-self-loses-state" in done.stdout
    assert "Nearest version" in done.stdout


def test_releases_lists_those_after_the_pins(wheelhouse):
    for version in ("4.7.0", "4.7.1", "4.8.0.dev0", "4.10.0"):
        wheelhouse.add_dsl(version)
    newer = ["cutlass-dsl-4.7.1-cu13", "cutlass-dsl-4.10.0-cu13"]
    assert newer_releases(["cutlass-dsl-4.7.0-cu13"]) == newer


@pytest.fixture
def examine(toolkits, monkeypatch, tmp_path):
    """On a machine with no nvcc of its own."""
    monkeypatch.setattr(doctor.toolkit, "installed", lambda: iter(()))

    def examine(find_device):
        monkeypatch.setattr(machine, "find_device", find_device)
        lines = doctor.examine(tmp_path / "cache").splitlines()
        return dict(line.split(None, 1) for line in lines if line)

    return examine


def test_doctor_says_what_each_toolchain_lacks(examine, toolkits):
    rows = examine(lambda: None)
    assert rows["cutlass-dsl"] == "builds for sm_90a, and cannot run: there is no GPU"
    assert rows["tilelang"] == "cannot build: it needs nvcc and g++"
    assert "or micromamba" in rows["cutlass"]
    assert "--require compile" in rows["gate"]
    toolkits.script(toolkits.bin / "micromamba", "")
    assert "installs nvcc from conda-forge" in examine(lambda: None)["cutlass"]


def test_doctor_does_not_take_a_broken_gpu_for_none(examine, toolkits, monkeypatch):
    def broken():
        raise MachineError("the CUDA driver does not start")

    assert "neither build nor run: the CUDA driver" in examine(broken)["triton"]
    toolkits.script(python := toolkits.bin / "python", "#!/bin/sh\necho too old >&2; exit 1")
    host = Host(str(python), "3.12.3", "2.11", True, ())
    monkeypatch.setattr(doctor, "machines_host", lambda for_gpu: host)
    rows = examine(lambda: machine.Device("H200", "sm_90a"))
    assert rows["triton"].endswith("torch 2.11 cannot use the GPU: too old")
