"""Gives a case on a simulated GPU its outcome: `compiled` at best, once a launch was skipped."""

import re
import traceback
import unittest
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from _pytest.unittest import TestCaseFunction

from kernelgate.case import evidence, kernel_log
from kernelgate.case.endings import Ended
from kernelgate.case.options import GPU
from kernelgate.case.phases import phase_of
from kernelgate.checks.no_gpu import assertions, simulation
from kernelgate.checks.no_gpu.state import STATE
from kernelgate.machine.gpu_models import simulated
from kernelgate.records.model import Simulation
from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.records.scrub import scrub
from kernelgate.toolchains import patching
from kernelgate.toolchains.watching import HOOKS

Wrapper = Generator[None, Any, Any]

#: How torch, the CUDA runtime and the driver say that a real GPU is needed.
_NEEDS_GPU = re.compile(
    r"not (compiled with CUDA|linked with support for cuda)|no (NVIDIA driver|CUDA.capable device)"
    r"|No CUDA GPUs|libcuda|driver version is insufficient|CUDA_ERROR_(NO_DEVICE|NOT_INITIALIZED)"
    r"|cudaError(NoDevice|InsufficientDriver)|no attribute '_cuda_|dummy base class|NCCL"
    r"|Cannot access accelerator",
    re.IGNORECASE,
)
#: A record keeps this many of an autotuner's errors for a case, and this much of each.
_MOST_REJECTED, _WIDTH = 50, 200


_EXPECTING = ("_pytest.raises:RaisesExc.__exit__", "unittest.case:_AssertRaisesContext.__exit__")


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """The earliest hook: the project's own plugins may ask for the GPU as they are imported."""
    if simulated():
        simulation.start()
        assertions.guard_assert_statements()
        patching.apply([patching.Patch("expected errors", patching.after(_expected), _EXPECTING)])
        pluginmanager.register(_Cases())


def _expected(suppressed: bool, context: object, kind: object, error: object, _: object) -> None:
    """A test that expects a refusal to build has not swallowed it."""
    while suppressed and isinstance(error, BaseException):
        STATE.errors[:] = [each for each in STATE.errors if each is not error]
        error = error.__context__


class _Cases:
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        __tracebackhide__ = True
        STATE.reset()
        if module := getattr(item, "module", None):
            assertions.guard_helpers(module)
        try:
            return (yield)
        except (Exception, pytest.fail.Exception) as error:
            _conclude(item, error)
            raise

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        __tracebackhide__ = True
        STATE.may_skip_values = GPU not in item.stash and not isinstance(item, TestCaseFunction)
        try:
            try:
                result = yield
            except (Exception, pytest.fail.Exception) as error:
                if not _only_skipped_values() or _is_the_toolchains(error):
                    raise
                result = []
            if _only_skipped_values():  # It launches nothing, so it keeps all of its assertions.
                STATE.reset()
                item.runtest()
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            _conclude(item, error)
            raise
        finally:
            STATE.may_skip_values = False
        _conclude(item, None)
        return result


def _only_skipped_values() -> bool:
    return STATE.skipped_values and not (_skipped_a_launch() or STATE.errors)


def _skipped_a_launch() -> bool:
    in_subprocess = any(each.skipped for each in kernel_log.usage().values())
    return STATE.skipped_launch or STATE.lacks_operation or in_subprocess


def _is_the_toolchains(error: BaseException) -> bool:
    """Whether the error stands whatever the values are."""
    return (
        phase_of(error) in (Phase.COMPILE, Phase.IMPORT)
        or isinstance(error, ImportError | simulation.OutOfResources)
        or any(hooks.is_compile_error(error) for hooks in HOOKS)
    )


def _conclude(item: pytest.Item, error: BaseException | None) -> None:
    """Raise the case's true ending, unless that is `error` or a pass."""
    __tracebackhide__ = True
    rejected = (scrub(text, item.config.rootpath).partition("\n")[0] for text in STATE.rejected)
    notes = Simulation(
        unseen=tuple(sorted(STATE.unseen)),
        rejected=tuple(sorted(text[:_WIDTH] for text in rejected))[:_MOST_REJECTED],
    )
    if notes != Simulation():
        evidence.attach(simulation=notes)
    if error and _is_the_toolchains(error):
        return
    if STATE.errors:
        STATE.errors[0].add_note("The test caught this error, and went on.")
        raise STATE.errors[0]
    if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception | unittest.SkipTest):
        return
    skipped = _skipped_a_launch()
    if not (skipped or (error and _NEEDS_GPU.search(str(error)))):
        return
    reason = "its launches were skipped, since there is no GPU for them"
    if error:
        stopped = _where(error, item.config.rootpath)
        evidence.attach(simulation=replace(notes, stopped=stopped))
        reason = f"without a GPU it stopped at {stopped}"
    if any(each.kernels for each in kernel_log.usage().values()):
        raise Ended(Outcome.COMPILED, reason)
    if not error:
        reason = f"it needs a GPU for {' and '.join(notes.unseen) or 'the values that it checks'}"
    raise Ended(Outcome.SKIPPED, reason)


def _where(error: BaseException, root: Path) -> str:
    """The last line of the project's own that the error passed through, and the error."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        f
        for f in frames
        if Path(f.filename).is_relative_to(root) and "-packages/" not in f.filename
    ]
    frame, text = (own or frames)[-1], str(error).strip().partition("\n")[0]
    return scrub(f"{frame.filename}:{frame.lineno}: {type(error).__name__}: {text}", root)[:_WIDTH]
