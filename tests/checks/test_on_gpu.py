"""The runner against real CUDA faults. test_isolation.py has the same on a fake driver."""

import os

import pytest

from kernelgate.machine.hardware import find_device
from support import many_sizes, mixed_faults, planted_launches

pytestmark = pytest.mark.skipif(find_device() is None, reason="needs an NVIDIA GPU")

LAUNCHER = """
import torch

def launch(faults=False, hangs=False):
    values = torch.arange(4, device="cuda")
    if faults:
        values[torch.full((1,), 10**6, device="cuda")]  # It fails only after this returns.
    elif hangs:
        torch.cuda._sleep(40 * 10**9)  # Clock cycles: it ends by itself within a minute.
    else:
        assert values.sum().item() == 6
"""


@pytest.fixture(autouse=True)
def _visible_gpu(project):
    project.env["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0")


def test_80_pass_and_20_faults_are_named(project):
    project.write(real_gpu=LAUNCHER)
    deadlines = ("--kernelgate-deadline=4", "--kernelgate-import-deadline=60")
    mixed_faults.check(project, "real_gpu", "-n8", *deadlines, preload="torch")


def test_guarded_launches(project):
    project.write(test_a=planted_launches.SOURCE)
    project.pytest("-n7", preload="torch")
    assert project.outcomes == planted_launches.expected(unmapped="fault")


def test_guarded_memory_is_given_back(project):
    project.write(test_a=many_sizes.SOURCE)
    project.pytest(preload="torch")
    assert set(project.outcomes.values()) == {"passed"}


def test_memory_is_unmapped_only_when_that_is_safe(project):
    project.write(test_a=many_sizes.ON_GPU)
    project.pytest(preload="torch")
    assert project.outcomes == {
        "test_under_a_running_kernel": "passed",
        "test_in_a_graph_capture": "passed",
        "test_after_a_fault": "fault",
    }
    assert "cuMem" not in project.case("test_after_a_fault").message
