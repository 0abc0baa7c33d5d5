"""The commands that run no test: known, releases and doctor."""

from dataclasses import replace

import pytest

from kernelgate.commands import doctor, known
from kernelgate.commands.releases import newer_releases
from kernelgate.envs.base_python import BasePython
from kernelgate.errors import MachineError
from kernelgate.machine import hardware
from kernelgate.records.known_issues import IssueKind, KnownIssue, LinkKind
from kernelgate.records.outcomes import Outcome
from support.records import case, record

A, B = "t.py::a", "t.py::b"
TEXTS = {"message": "m", "cause": "c", "workaround": "w", "link": "https://example.invalid/1"}
ISSUE = KnownIssue(
    "i", "Tiles repeat", "cutlass-dsl", (A,), Outcome.WRONG, versions=("4.7.1",), **TEXTS
)
OTHER = replace(ISSUE, id="b", title="It hangs", cases=(B,), outcome=Outcome.HANG)


def run(version, a="passed", b="passed", **fields):
    rest = (case(f"t.py::c{number}", "passed") for number in range(3))
    outcomes = case(A, a, message="m"), case(B, b, message="m")
    return record(*outcomes, *rest, version=version, **fields)


@pytest.fixture
def records(monkeypatch):
    records = [run("4.5.0"), run("4.7.0", "compiled"), run("4.7.1", "wrong"), run("4.8.0", "hang")]
    monkeypatch.setattr(known.pinned, "recorded", lambda toolchain: records)
    return records


@pytest.fixture
def describe(records):
    return lambda pins, *issues: known.describe_known([pins], issues)


@pytest.mark.parametrize(
    "pins", ["cutlass-dsl-4.7.1", "cutlass-dsl-4.7", "nvidia_cutlass_dsl>=4.7"]
)
def test_the_version_to_move_to_is_one_that_a_record_shows_to_be_clear(describe, pins):
    text = describe(pins, ISSUE)
    assert "1 known issue\n\n  Tiles repeat" in text
    assert text.endswith("4.5.0 (cu12) fixes it, and brings no new one.")


@pytest.mark.parametrize(
    "weak",
    [
        run("4.9.0", "skipped"),
        run("4.9.0", "unsupported"),
        run("4.9.0", b="not-run"),
        run("4.9.0", b="wrong"),
        run("4.9.0", arch=None),
        record(case(A, "passed"), version="4.9.0"),
    ],
)
def test_no_version_is_named_on_a_weak_record(describe, records, weak):
    records[0] = weak
    assert describe("cutlass-dsl-4.7.1", ISSUE).endswith("is known to do better.")


def test_a_version_that_brings_a_severe_issue_comes_last_and_leads_with_it(describe, records):
    records.append(run("4.9.0", b="hang"))
    issues = ISSUE, replace(ISSUE, id="twin"), replace(OTHER, versions=("4.9.0",))
    assert "4.5.0 (cu12) fixes 2 of these 2" in describe("cutlass-dsl-4.7.1", *issues)
    del records[0]
    assert describe("cutlass-dsl-4.7.1", *issues).splitlines()[-3:] == [
        "  4.9.0 (cu12) brings 1 new issue with wrong results, faults, hangs or crashes:",
        "    hang: It hangs",
        "  It fixes 2 of these 2.",
    ]
    assert describe("cutlass-dsl-4.7.1", *issues[1:]).endswith("is known to do better.")


def test_a_pitfall_is_labelled_and_absent_advice_is_left_out(describe):
    bare = replace(ISSUE, workaround="", link="", link_kind=LinkKind.NOT_REPORTED)
    assert describe("cutlass-dsl-4.7.1", replace(bare, kind=IssueKind.PITFALL)).splitlines()[
        2:5
    ] == [
        "  Tiles repeat (pitfall)",
        "    i: wrong on cutlass-dsl 4.7.1",
        "    not reported",
    ]


def test_a_plain_error_is_no_reason_to_move_back(describe, records):
    loud = replace(ISSUE, outcome=Outcome.COMPILE_ERROR)
    assert describe("cutlass-dsl-4.7.1", loud).endswith("is known to do better.")
    records.append(run("4.9.0"))
    assert "4.9.0 (cu12) fixes it" in describe("cutlass-dsl-4.7.1", loud)


def test_a_release_that_was_never_run_is_not_called_clean(describe):
    still_open = replace(ISSUE, id="o", versions=(), open_since="4.5.0")
    text = describe("cutlass-dsl-5.0", ISSUE, still_open)
    assert "1 known issue\n  No run of it is recorded" in text
    assert text.endswith("No version with a whole run on a GPU is known to do better.")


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
    assert "4.9.1 (cu13) fixes" in done.stdout


def test_releases_lists_those_after_the_pins(wheelhouse):
    for version in ("4.7.0", "4.7.1", "4.8.0.dev0", "4.10.0"):
        wheelhouse.add_dsl(version)
    newer = ["cutlass-dsl-4.7.1-cu13", "cutlass-dsl-4.10.0-cu13"]
    assert newer_releases(["cutlass-dsl-4.7.0-cu13"]) == newer


@pytest.fixture
def examine(toolkits, monkeypatch, tmp_path):
    """On a machine with no nvcc of its own."""
    monkeypatch.setattr(doctor.toolkit, "installed", lambda: iter(()))
    monkeypatch.setenv(hardware.NO_GPU, "1")

    def examine(find_device):
        monkeypatch.setattr(hardware, "find_device", find_device)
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
    base = BasePython(str(python), "3.12.3", "2.11", True, ())
    monkeypatch.setattr(doctor, "machines_base_python", lambda for_gpu: base)
    rows = examine(lambda: hardware.Device("H200", "sm_90a"))
    assert rows["triton"].endswith("torch 2.11 cannot use the GPU: too old")
