"""The runner against real CUDA faults. test_isolation.py has the same on a fake driver."""

import os

import pytest

from kernelgate.machine import find_device
from support import mixed_faults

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


def test_gpu_fixture_checks_the_aftermath(project):
    project.write(
        test_a="""
        import torch
        from kernelgate.testing import assert_exact

        def copying(count):
            return lambda x, y: y[:count].copy_(x[:count])

        def check(gpu, kernel):
            x, y = gpu.input(torch.zeros(8)), gpu.output(8)
            gpu.launch(kernel, x, y)
            assert_exact(y, torch.zeros(8))

        def test_whole(gpu): check(gpu, gpu.build(copying, count=8))
        def test_short(gpu): check(gpu, gpu.build(copying, count=7))
        def test_writes_input(gpu): check(gpu, gpu.build(lambda: lambda x, y: x.add_(1)))
        def test_no_launch(gpu): gpu.build(copying, count=8)
        """
    )
    project.pytest(preload="torch")
    assert project.outcomes == {
        "test_whole": "passed",
        "test_short": "wrong",
        "test_writes_input": "fault",
        "test_no_launch": "compiled",
    }
