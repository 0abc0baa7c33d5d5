"""Defines the `gpu` fixture. Every pytest run loads this module, so torch is imported late."""

import re
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from kernelgate.case import Wrapper, marks, options
from kernelgate.case.phases import phase
from kernelgate.machine.hardware import Target, find_device

if TYPE_CHECKING:
    from kernelgate.checks.gpu import Gpu


@pytest.fixture
def gpu(request: pytest.FixtureRequest) -> Iterator["Gpu"]:
    """Builds and launches kernels. With no GPU, the case ends after the build as `compiled`."""
    with phase("import"):
        from kernelgate.checks.gpu import Gpu

        target = request.config.stash.get(options.TARGET, None) or _unsupervised(request.config)
        gpu = Gpu(target)
    seed_inputs(request.config, request.node.nodeid)
    request.node.stash[options.GPU] = gpu
    yield gpu
    del request.node.stash[options.GPU]
    gpu.release()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Wrapper:
    __tracebackhide__ = True
    result = yield
    if gpu := item.stash.get(options.GPU, None):
        gpu.require_launch()
    return result


def seed_inputs(config: pytest.Config, case_id: str) -> None:
    """Seed torch from the case's id. A mutant gets the same inputs as its unmutated twin."""
    import torch

    twin = re.sub(rf"{marks.MUTANT_PARAMETER}=\w+", "", case_id)
    seed = zlib.crc32(f"{config.option.kernelgate_seed} {twin}".encode())
    torch.default_generator.manual_seed(seed)


def _unsupervised(config: pytest.Config) -> Target:
    device = find_device()
    return Target.choose(config.option.kernelgate_arch, device.arch if device else None)
