"""Running cases under compute-sanitizer: a fake one, and the real one on a GPU."""

import os
import shutil
import subprocess

import pytest

from kernelgate.checks.sanitizer import launch, reports
from kernelgate.errors import MachineError
from kernelgate.gate import Verdict, compare
from kernelgate.machine.hardware import Target, find_device
from kernelgate.records.merge import merge
from kernelgate.records.model import SanitizerError
from support.fake_sanitizer import LOGS, fake_sanitizer, replay
from support.project import eventually
from support.records import case, record

__all__ = ["fake_sanitizer"]

SANITIZE = "--kernelgate-sanitize"
FILE = "sanitizer_kernels.cu"
PLANTED = {
    each.tool: each
    for each in (
        SanitizerError(
            "memcheck",
            "Invalid __global__ read of size 4 bytes",
            "reads_past_the_end",
            f"{FILE}:13",
            3,
        ),
        SanitizerError(
            "racecheck", "Race between write and read", "races", f"{FILE}:18 and {FILE}:19", 256
        ),
        SanitizerError(
            "synccheck",
            "Barrier error detected. Invalid arguments",
            "waits_with_a_wrong_mask",
            f"sm_30_intrinsics.hpp:110 from {FILE}:25",
            17,
        ),
        SanitizerError(
            "initcheck",
            "Uninitialized __global__ memory read of size 4 bytes",
            "reads_unwritten",
            f"{FILE}:29",
            64,
        ),
    )
}

SUITE = """
import time, pytest
from kernelgate.case.marks import deadline, mutants
from planted import launch, launch_planted

@pytest.fixture
def faulty_teardown():
    yield
    launch_planted()

def test_before(): launch()
def test_planted(): launch_planted()
def test_in_teardown(faulty_teardown): pass
def test_own_fault(): launch(faults=True)

@deadline("launch", 0.5)
def test_slower(): time.sleep(0.6)

@mutants(unseen="wrong")
def test_after(mutant): launch()
"""

ON_GPU = """
import os, pathlib, torch
from ctypes import addressof, byref, c_int, c_uint64, c_void_p
from kernelgate.machine import driver

def launch(name, x, y):
    module, function = c_void_p(), c_void_p()
    driver.call("cuModuleLoadData", byref(module), pathlib.Path("kernels.cubin").read_bytes())
    driver.call("cuModuleGetFunction", byref(function), module, name.encode())
    values = c_uint64(x.data_ptr()), c_uint64(y.data_ptr()), c_int(64)
    arguments = (c_void_p * 3)(*map(addressof, values))
    driver.call("cuLaunchKernel", function, 1, 1, 1, 64, 1, 1, 0, None, arguments, None)

def test_planted():
    x = torch.arange(64.0, device="cuda")
    launch(os.environ["PLANTED"], x, torch.empty_like(x))

def test_guarded(gpu):
    x, y = gpu.input(torch.arange(64.0)), gpu.output(64)
    gpu.launch(launch, "clean", x, y)
    assert torch.equal(x, y)

def test_torch():
    x = torch.ones(128, 128, device="cuda", dtype=torch.bfloat16)
    assert (x @ x).sort().values.float().mean() == (x @ x).cpu()[0, 0] == 128
"""


def read(tool, text):
    return reports.read(tool, text.splitlines(keepends=True))


@pytest.mark.parametrize("tool", PLANTED)
def test_each_tools_log(tool):
    assert read(tool, (LOGS / f"{tool}.txt").read_text()) == reports.SanitizerLog((PLANTED[tool],))


def test_only_initcheck_excuses_torchs_kernels():
    text = (LOGS / "torch.txt").read_text()
    assert not read("initcheck", text).findings
    assert read("initcheck", text.replace("void at::native::", "void mine::", 1)).findings
    (finding,) = read("memcheck", text).findings
    assert len(finding.kernel) == reports.MAX_TEXT


def test_findings_are_bounded_and_scrubbed_and_none_is_unknown():
    made_up = "========= Novel fault at 0x7f{0}\n=========     at k{0}+0x10 in /home/me/k.cu:7\n"
    found = read("memcheck", "".join(made_up.format(n) for n in range(25))).findings
    assert (len(found), sum(each.count for each in found)) == (reports.MAX_FINDINGS, 25)
    assert found[0] == SanitizerError("memcheck", "Novel fault", "k0", "k.cu:7")


def test_findings_go_to_their_cases(project, fake_sanitizer):
    project.write(test_a=SUITE, test_b="import planted\nplanted.launch_planted()")
    assert project.pytest(SANITIZE).returncode == 1
    assert project.outcomes == {
        "test_b.py": "fault",
        "test_before": "passed",
        "test_planted": "fault",
        "test_in_teardown": "fault",
        "test_own_fault": "fault",
        "test_slower": "passed",
        "test_after[mutant=none]": "passed",
    }
    found = {c.id.partition("::")[2]: c.findings for c in project.record.cases if c.findings}
    assert found == dict.fromkeys(["test_planted", "test_in_teardown"], (PLANTED["memcheck"],))
    assert "reads_past_the_end" in project.case("test_b.py").message
    assert "--kernelgate-sanitize-tool=memcheck" in project.case("test_planted").rerun
    assert project.record.run.sanitizer == "memcheck"
    assert eventually(lambda: not project.processes())


def test_another_tool_under_xdist_and_despite_xfail(project, fake_sanitizer):
    source = "@pytest.mark.xfail\ndef test_a(): planted.launch_planted()\ndef test_b(): pass"
    project.write(test_a=f"import planted, pytest\n{source}")
    replay(project, "racecheck")
    assert project.pytest(f"{SANITIZE}-tool=racecheck", "-n2").returncode == 1
    assert project.outcomes == {"test_a": "fault", "test_b": "passed"}
    assert project.case("test_a").findings == (PLANTED["racecheck"],)


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ("", "a planted bug was not reported"),
        ("========= Error: Device not supported.\n", "Device not supported"),
    ],
)
def test_a_sanitizer_that_does_not_work_passes_nothing(project, fake_sanitizer, report, message):
    impatient = "from kernelgate.checks.sanitizer import log\nlog.TIMEOUT = 0.5"
    project.write(test_a="def test_a(): pass", conftest=impatient)
    project.env["CANARY_REPORT"] = report
    assert project.pytest(SANITIZE).returncode == 1
    assert project.outcomes == {"test_a": "machine-error"}
    assert message in project.case("test_a").message


def test_a_sanitizer_that_does_not_start(project, fake_sanitizer):
    project.write(test_a="def test_a(): pass")
    fake_sanitizer.write_text("#!/bin/sh\nexit 255")
    assert project.pytest(SANITIZE).returncode == 4
    assert project.outcomes == {".": "machine-error"}


def test_no_gpu_and_no_program(pytestconfig, monkeypatch):
    for target in (Target("sm_90a", runs=False), Target("gfx942", runs=True)):
        with pytest.raises(MachineError, match="needs an NVIDIA GPU"):
            launch.launcher(pytestconfig, "memcheck", target)
    monkeypatch.setattr(launch, "PROGRAM", "absent-sanitizer")
    with pytest.raises(MachineError, match="neither on the PATH"):
        launch.launcher(pytestconfig, "memcheck", Target("sm_90a", runs=True))


def test_a_sanitized_record_does_not_stand_for_an_ordinary_one():
    plain, sanitized = (record(case("t.py::a", "passed"), sanitizer=s) for s in (None, "memcheck"))
    assert len(merge([plain, sanitized])) == 2
    assert compare(plain, sanitized).verdict is Verdict.UNKNOWN
    assert compare(sanitized, sanitized).verdict is Verdict.UPGRADE


@pytest.mark.skipif(not (find_device() and shutil.which(launch.PROGRAM)), reason="needs a GPU")
@pytest.mark.parametrize("tool", PLANTED)
def test_the_real_one(project, tool):
    project.write(test_a=ON_GPU)
    project.env["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    project.env["PLANTED"] = PLANTED[tool].kernel
    flags = ["-cubin", "-lineinfo", f"-arch={find_device().arch}", "-o", "kernels.cubin"]
    subprocess.run(["nvcc", *flags, LOGS.with_name(FILE)], cwd=project.root, check=True)
    project.pytest(f"{SANITIZE}-tool={tool}", preload="torch")
    expected = {"test_planted": "fault", "test_guarded": "passed", "test_torch": "passed"}
    assert project.outcomes == expected
    assert [each.kernel for each in project.case("test_planted").findings] == [PLANTED[tool].kernel]
