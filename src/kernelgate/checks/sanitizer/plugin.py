"""Fails the case, or the module, during which the sanitizer found an error."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from kernelgate.case import Wrapper, evidence
from kernelgate.case.endings import DeviceFault
from kernelgate.case.options import TARGET, sanitizer
from kernelgate.checks.sanitizer import reports
from kernelgate.checks.sanitizer.log import LogReader
from kernelgate.checks.sanitizer.start import LOG
from kernelgate.errors import MachineError
from kernelgate.machine import driver
from kernelgate.records.model import SanitizerError, Tool


def pytest_configure(config: pytest.Config) -> None:
    if tool := sanitizer(config.option):
        config.pluginmanager.register(SanitizerPlugin(config, tool))


class SanitizerPlugin:
    def __init__(self, config: pytest.Config, tool: Tool) -> None:
        self._config, self._tool = config, tool
        path = Path(os.environ.get(LOG, ""))
        self._reader = LogReader(path, tool) if path.is_file() else None
        self._attached = self._failed = False

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File):
            vars(collector)["collect"] = functools.partial(self._collect, collector.collect)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """A mutant tests the ordinary checks, and a sanitizer changes how it ends."""
        if mutants := {item for item in items if item.get_closest_marker("kernelgate_mutant")}:
            self._config.hook.pytest_deselected(items=[item for item in items if item in mutants])
            items[:] = [item for item in items if item not in mutants]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self) -> Wrapper:
        self._failed = False
        return (yield from self._stage())

    @pytest.hookimpl(tryfirst=True, specname="pytest_runtest_setup")
    def pytest_prove_attached(self) -> None:
        if not self._attached and self._config.stash[TARGET].runs:
            self._check(None)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> Wrapper:
        __tracebackhide__ = True
        return (yield from self._stage())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Wrapper:
        return (yield from self._stage())

    def _stage(self) -> Wrapper:
        __tracebackhide__ = True
        if self._failed or not self._config.stash[TARGET].runs:
            return (yield)
        try:
            result = yield
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            if not self._failed:
                self._check(error)
            raise
        self._check(None)
        return result

    def _collect(self, collect: Callable[[], Any]) -> list[Any]:
        __tracebackhide__ = True
        collected = list(collect())
        if self._config.stash[TARGET].runs and driver.is_initialized():
            log = self._read_log()
            if log.findings:
                raise _fault(log.findings)
            if log.problem:
                raise self._not_working(log.problem)
        return collected

    def _check(self, error: BaseException | None) -> None:
        """Raise for what the sanitizer has reported. `error` is the stage's own exception."""
        __tracebackhide__ = True
        log = self._read_log()
        # A fault of the case's own leaves a context in which the canary cannot run.
        self._failed = isinstance(error, DeviceFault)
        if not log.findings and (self._failed or not log.problem):
            return
        # No xfail mark covers this. The process is replaced after the case.
        self._failed = self._config.option.runxfail = True
        if not log.findings:
            raise self._not_working(str(log.problem))
        evidence.attach(findings=log.findings)
        raise _fault(log.findings)

    def _read_log(self) -> reports.SanitizerLog:
        log = (
            self._reader.take()
            if self._reader
            else reports.SanitizerLog(problem="it writes no log")
        )
        self._attached |= not log.problem
        return log

    def _not_working(self, problem: str) -> MachineError:
        return MachineError(f"compute-sanitizer's {self._tool} does not work here: {problem}")


def _fault(findings: tuple[SanitizerError, ...]) -> DeviceFault:
    return DeviceFault("\n".join(map(reports.describe, findings)))
