"""Fills the kernel log from the two hooks. It needs no pytest, so subprocesses load it too."""

import functools
import sys
from collections.abc import Generator
from typing import Any

from kernelgate.case import hooks, kernel_log, phases
from kernelgate.toolchains import watching


@functools.cache
def start() -> None:
    watching.watch()
    phases.listen(kernel_log.note_phase)
    hooks.PLUGINS.register(sys.modules[__name__])


@hooks.hookimpl
def kernel_compiled(kernel: hooks.Kernel) -> None:
    _check_toolchains(kernel)
    kernel_log.note(kernel)


@hooks.hookimpl(wrapper=True, tryfirst=True)
def kernel_launch(launch: hooks.Launch) -> Generator[None, Any, Any]:
    __tracebackhide__ = True
    if launch.kernel:
        kernel_log.note(launch.kernel)
    result = yield
    if launch.kernel:
        kernel_log.note(launch.kernel, launched=not launch.skipped, skipped=launch.skipped)
    return result


def note_problems() -> None:
    if found := watching.problems():
        kernel_log.add(kernel_log.Log(further=found))


@functools.cache
def _check_toolchains(kernel: hooks.Kernel) -> None:
    """Once for each kernel, since a subprocess has no end of a case at which to check."""
    note_problems()
