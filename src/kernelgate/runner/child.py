"""The child: an ordinary pytest session that collects for itself and runs cases on request.

All of the user's test code and fixtures live here, where anything may happen to them.
"""

import faulthandler
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any

import pytest

from kernelgate import driver, evidence, phases
from kernelgate.checks import usage
from kernelgate.code import plugin as code_facts
from kernelgate.endings import DeviceFault
from kernelgate.install import findings
from kernelgate.outcomes import RED, Outcome
from kernelgate.records import ROOT, Case
from kernelgate.runner import messages
from kernelgate.runner.diagnosis import diagnose
from kernelgate.runner.options import CHILD_PLUGIN, TARGET
from kernelgate.runner.planning import plan
from kernelgate.sanitizer import plugin as sanitizer
from kernelgate.timing import plugin as timing
from kernelgate.toolchains import TOOLCHAINS

#: Makes the child write its Python stack, even while the GIL is held.
DUMP_STACK = signal.SIGRTMIN + 3

Wrapper = Generator[None, Any, Any]


def main(args: Sequence[str], connection: Connection, stacks: int) -> int:
    channel = _Channel(connection)
    os.set_inheritable(connection.fileno(), False)
    faulthandler.enable(stacks, all_threads=False)
    faulthandler.register(DUMP_STACK, stacks, all_threads=False)
    sys.argv[:] = ["pytest", *args]
    startup = _Startup(channel, stacks)
    plugins = [startup, _Cases(channel, startup.load), code_facts, timing, sanitizer]
    code = pytest.main(list(args), plugins=plugins)
    sys.stdout.flush()
    return int(code)


class _Channel:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._held: list[object] = []

    def send(self, message: object, *, can_wait: bool = False) -> None:
        """Waking the supervisor costs as much as a short case. What waits is lost in a crash."""
        if os.getpid() == self._pid:  # A test may fork, and its fork may compile.
            with self._lock:
                self._held.append(message)
                if not can_wait:
                    held, self._held = self._held, []
                    self.connection.send(held)

    def receive(self) -> Any:
        if os.getpid() != self._pid:
            os._exit(0)
        return self.connection.recv()


class _Startup:
    """Configures and collects, saying at each step whose code is running."""

    __name__ = CHILD_PLUGIN

    def __init__(self, channel: _Channel, stacks: int) -> None:
        self._channel, self._stacks = channel, stacks
        self._scopes = [ROOT]
        self._deselected: list[pytest.Item] = []
        self._incomplete = self._capturing = False
        #: The modules that are found and not yet imported.
        self._put_off: dict[str, pytest.File] = {}
        self._loading: str | None = None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_parse(self) -> Wrapper:
        try:
            return (yield)
        except pytest.UsageError as error:
            self._refuse(error)
        except BaseException as error:
            self._uncollected(ROOT, error, str(error), fatal=True)
        os._exit(1)

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        self._channel.send(messages.Importing(ROOT))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        self._channel.send(messages.Configured(str(config.rootpath)))
        self._request: messages.Collect = self._channel.receive()
        config.stash[TARGET] = self._request.target
        # Distributing, stopping early and writing reports are the supervisor's business.
        vars(config.option).update(
            numprocesses=0, dist="no", tx=[], maxfail=0, xmlpath=None, stepwise=False
        )
        config.option.basetemp = self._request.basetemp
        if self._request.workerinput:
            vars(config).update(workerinput=self._request.workerinput, workeroutput={})
        try:
            return (yield)
        except pytest.UsageError as error:
            self._refuse(error)
            os._exit(1)

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        if config.pluginmanager.unregister(name="terminalreporter"):
            nowhere = Path(os.devnull).open("w")  # noqa: SIM115
            silent = pytest.TerminalReporter(config, nowhere)
            config.pluginmanager.register(silent, "terminalreporter")
        faulthandler.enable(self._stacks, all_threads=False)  # pytest has pointed it at stderr.

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        scope = collector.nodeid or ROOT
        is_file = isinstance(collector, pytest.File)
        if self._puts_off(collector):
            return (yield)
        if is_file and not self._capturing:  # pytest captures the output of files only.
            self._capturing = True
            self._channel.send(messages.Capturing())
            send_handle(self._channel.connection, 2, 0)
        self._scopes.append(scope)
        self._channel.send(messages.Importing(scope))
        report: pytest.CollectReport = yield
        if is_file and (fault := _device_fault()):
            self._uncollected(scope, fault, str(fault), fatal=True)
        self._scopes.pop()
        self._channel.send(messages.Importing(self._scopes[-1]))
        if not report.passed:
            self._incomplete = True
            if scope not in self._request.avoid:
                error = vars(report)["call"].excinfo.value
                self._uncollected(scope, error, report.longreprtext)
        if collector is collector.session and self._incomplete:
            # Else `broken.py::test` among the arguments would be a usage error, and stop the rest.
            missing = collector.session._notfound
            missing[:] = [(argument, near) for argument, near in missing if near]
        return report

    @pytest.hookimpl(tryfirst=True, specname="pytest_make_collect_report")
    def pytest_avoid_scope(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if isinstance(collector, pytest.File) and self._puts_off(collector):
            self._put_off[collector.nodeid] = collector
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        if collector.nodeid not in self._request.avoid:
            return None
        return pytest.CollectReport(collector.nodeid, "skipped", ("", 0, "avoided"), [])

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._deselected += items

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Wrapper:
        if self._request.lazily:  # A name inside a module cannot be found without importing it.
            session.config.args = [each.partition("::")[0] for each in session.config.args]
        try:
            result = yield
        except pytest.UsageError:
            raise
        except Exception as error:  # A conftest's hook.
            self._uncollected(self._scopes[-1], error, repr(error), fatal=True)
            os._exit(1)
        for name in ("lfplugin", "nfplugin"):  # Their caches must not change under later children.
            session.config.pluginmanager.unregister(name=name)
        collected = messages.Collected(tuple(item.nodeid for item in session.items))
        if not self._request.planned:
            cases, deselected = tuple(map(plan, session.items)), tuple(map(plan, self._deselected))
            collected = replace(collected, cases=cases, deselected=deselected)
        self._channel.send(collected)
        return result

    def load(self, session: pytest.Session, module: str) -> list[pytest.Item]:
        """Collect a module that was put off. Hooks may mark its items; the plan selects them."""
        self._loading = module
        items = list(session.genitems(self._put_off[module])) if module in self._put_off else []
        config = session.config
        config.hook.pytest_collection_modifyitems(session=session, config=config, items=items[:])
        session.items += items
        self._channel.send(messages.Collected(tuple(item.nodeid for item in items)))
        return items

    def _puts_off(self, collector: pytest.Collector) -> bool:
        is_file = isinstance(collector, pytest.File)
        return self._request.lazily and is_file and collector.nodeid != self._loading

    def _refuse(self, error: pytest.UsageError) -> None:
        self._channel.send(messages.Refused("\n".join(map(str, error.args))))

    def _uncollected(
        self, scope: str, error: BaseException, text: str, *, fatal: bool = False
    ) -> None:
        if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
            error = error.__cause__ or error
        case = replace(diagnose(scope, error, "collect"), scope=True)
        self._channel.send(messages.Uncollected(case, text, fatal))


class _Cases:
    """Runs one case at a time, and reports a stage that did not pass as soon as it ends."""

    def __init__(
        self, channel: _Channel, load: Callable[[pytest.Session, str], list[pytest.Item]]
    ) -> None:
        self._channel, self._load = channel, load

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._config = session.config
        items = {item.nodeid: item for item in session.items}
        phases.listen(self._entered)
        evidence.listen(lambda fields: self._channel.send(messages.Attached(fields)))
        while not isinstance(request := self._channel.receive(), messages.Stop):
            if isinstance(request, messages.Load):
                items |= {item.nodeid: item for item in self._load(session, request.module)}
                continue
            self._channel.send(messages.Started())
            item, next_item = items[request.nodeid], items.get(request.next_nodeid or "")
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=next_item)
            sys.stdout.flush()
            self._channel.send(messages.Finished(usage.take(), findings.take()))
        return True

    def _entered(self, phase: Any) -> None:
        _watch_compiles()
        self._channel.send(messages.Entered(phase))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Wrapper:
        _watch_compiles()
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Wrapper:
        __tracebackhide__ = True
        _watch_compiles()
        return (yield from _then_synchronize())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Wrapper:
        if item.session.shouldstop:  # It has failed already, and one failure is enough.
            return (yield)
        return (yield from _then_synchronize())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Wrapper:
        report = yield
        if call.excinfo:
            case = diagnose(item.nodeid, call.excinfo.value, call.when)
            self._channel.send(messages.Found(case))
            if case.outcome in RED:
                # This process is about to be replaced: pytest then tears every fixture down.
                item.session.shouldstop = "a case failed"
        elif call.when == "call":
            self._channel.send(messages.Found(Case(item.nodeid, Outcome.PASSED)), can_wait=True)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        data = self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
        self._channel.send(messages.Reported(messages.plain(data)), can_wait=report.passed)

    def pytest_warning_recorded(
        self, warning_message: warnings.WarningMessage, when: str, nodeid: str
    ) -> None:
        if when != "config":  # The supervisor has those of its own.
            said = warning_message
            name, text = said.category.__name__, str(said.message)
            self._channel.send(messages.Warned(name, text, said.filename, said.lineno, nodeid))


def _watch_compiles() -> None:
    for toolchain in TOOLCHAINS.values():
        toolchain.watch_compiles()


def _then_synchronize() -> Wrapper:
    """A launch is asynchronous: without the wait, its fault or hang would hit the next case."""
    __tracebackhide__ = True
    try:
        return (yield)
    finally:
        if fault := _device_fault():
            raise fault


def _device_fault() -> DeviceFault | None:
    error = driver.pending_error()
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if not error and cuda and cuda.is_initialized():  # ROCm, or a context that is not current.
        try:
            cuda.synchronize()
        except RuntimeError as raised:
            error = str(raised)
    return DeviceFault(f"the GPU's context is left in error: {error}") if error else None
