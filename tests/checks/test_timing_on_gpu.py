"""What a time holds and leaves out, on a real GPU. It asserts no speed of any machine."""

import os

import pytest

from kernelgate.machine.hardware import find_device

pytestmark = pytest.mark.skipif(find_device() is None, reason="needs an NVIDIA GPU")

SOURCE = """
import time, torch
from kernelgate.testing import assert_exact, timed, timed_block

def add_one(x, delay):
    time.sleep(delay)
    x += 1

@timed("late host")
def test_fixture(gpu):
    x = gpu.inout(torch.zeros(8))
    gpu.launch(add_one, x, 0.01)
    assert_exact(x, torch.ones(8))

@timed()
def test_wrong(gpu):
    x = gpu.inout(torch.zeros(8))
    gpu.launch(add_one, x, 0)
    assert_exact(x, torch.zeros(8))

@timed()
def test_block():
    x = torch.zeros(8, device="cuda")
    with timed_block():
        add_one(x, 0.01)
    assert x.sum().item() == 8

@timed()
def test_whole():
    assert torch.ones(8, device="cuda").sum().item() == 8
"""


def test_the_host_is_left_out_or_declared(project):
    project.env["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    project.write(test_a=SOURCE)
    project.pytest(preload="torch")
    for name in ("test_fixture", "test_block"):
        (timing,) = project.case(name).timing
        assert not timing.host
        assert timing.median < 5000  # Half of the host's delay.
    assert project.case("test_whole").timing[0].host
    assert (project.case("test_wrong").outcome, project.case("test_wrong").timing) == ("wrong", ())
