"""Fills the kernel log from the two hooks. It needs no pytest, so subprocesses load it too."""

import functools
import sys
from collections.abc import Generator
from typing import Any

from kernelgate.code import hooks, ledger
from kernelgate.toolchains import watching


@functools.cache
def start() -> None:
    watching.watch()
    hooks.PLUGINS.register(sys.modules[__name__])


@hooks.hookimpl
def kernel_compiled(kernel: hooks.Kernel) -> None:
    _check_toolchains(kernel)
    ledger.note(kernel)


@hooks.hookimpl(wrapper=True, tryfirst=True)
def kernel_launch(launch: hooks.Launch) -> Generator[None, Any, Any]:
    __tracebackhide__ = True
    if launch.kernel:
        ledger.note(launch.kernel)
    result = yield
    if launch.kernel:
        ledger.note(launch.kernel, launched=True)
    return result


def note_problems() -> None:
    if found := watching.problems():
        ledger.add(ledger.Log(further=found))


@functools.cache
def _check_toolchains(kernel: hooks.Kernel) -> None:
    """Once for each kernel, since a subprocess has no end of a case at which to check."""
    note_problems()
