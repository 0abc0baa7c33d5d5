"""Runs each case on the simulated GPU, and replaces its outcome where that would mislead."""

import gc

import pytest
from _pytest.unittest import TestCaseFunction

from kernelgate.case import Wrapper
from kernelgate.case.options import GPU
from kernelgate.checks.no_gpu import assertions, ending, simulation, torch_compile
from kernelgate.checks.no_gpu.state import STATE
from kernelgate.machine.gpu_models import simulated
from kernelgate.toolchains import patching

_EXPECTING = ("_pytest.raises:RaisesExc.__exit__", "unittest.case:_AssertRaisesContext.__exit__")
#: A case is run again with values only if that takes at most about this many arithmetic steps.
_MOST_WORK = 2**33
#: Python collects garbage after this many new objects. At its own 700, that takes a sixth of the
#: time of collecting and tracing, whose objects nearly all stay.
_NEW_OBJECTS = 50_000


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """The earliest hook: the project's own plugins may ask for the GPU as they are imported."""
    if simulated():
        gc.set_threshold(_NEW_OBJECTS)
        simulation.start()
        assertions.guard_assert_statements()
        assertions.guard_explicit_failures()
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
        _start_afresh()
        if module := getattr(item, "module", None):
            assertions.guard_helpers(module.__name__)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        """Leave out large operations from the start, since most cases go on to launch a kernel.

        One that launches none is then run again in full, so that it keeps all of its assertions.
        """
        __tracebackhide__ = True
        STATE.may_skip_values = _can_run_twice(item)
        try:
            result = yield
        except (Exception, pytest.fail.Exception) as error:
            if not _needs_values() or ending.is_the_toolchains(error):
                raise
            result = []
        finally:
            STATE.may_skip_values = False
        if _needs_values():
            _start_afresh()
            item.runtest()
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Wrapper:
        """Also called for each subtest."""
        if kept := getattr(item, "_excinfo", None):  # unittest catches a test's errors itself.
            call.excinfo = kept.pop(0)
        error = call.excinfo.value if call.excinfo else None
        if call.when == "call" or (error and call.when == "setup"):
            try:
                ending.conclude(item, error)
            except (Exception, pytest.skip.Exception):
                call.excinfo = pytest.ExceptionInfo.from_current()
        return (yield)


def _start_afresh() -> None:
    torch_compile.forget_shapes()
    STATE.reset()


def _can_run_twice(item: pytest.Item) -> bool:
    has_subtests = "subtests" in getattr(item, "fixturenames", ())
    return not (GPU in item.stash or isinstance(item, TestCaseFunction) or has_subtests)


def _needs_values() -> bool:
    return 0 < STATE.skipped_work <= _MOST_WORK and not (ending.needed_a_gpu() or STATE.errors)
