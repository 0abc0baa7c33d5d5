"""Counts each case's launches. This file goes in kernelgate/checks/."""

from collections.abc import Generator
from typing import Any

from kernelgate.case import evidence, hooks


@hooks.hookimpl(wrapper=True)
def kernel_launch(launch: hooks.Launch) -> Generator[None, Any, Any]:
    if launch.kernel:  # None is a call of `gpu.launch`, whose kernels come here too.
        evidence.attach_extra("launches", evidence.extra("launches", 0) + 1)
    return (yield)
