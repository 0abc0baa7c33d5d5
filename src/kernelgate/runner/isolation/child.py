"""The child: an ordinary pytest session that collects for itself and runs cases on request.

All of the user's test code and fixtures live here, where anything may happen to them.
"""

import faulthandler
import json
import os
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any

import pytest
from _pytest.unittest import TestCaseFunction

from kernelgate.case import evidence, hooks, phases
from kernelgate.case.endings import DeviceFault
from kernelgate.case.options import CHILD_PLUGIN, TARGET
from kernelgate.checks import discovery
from kernelgate.machine import driver
from kernelgate.records import ROOT, Case, schema
from kernelgate.records.outcomes import RED, Outcome
from kernelgate.runner.isolation import exiting, messages, subtests
from kernelgate.runner.isolation.diagnosis import describe, diagnose, diagnose_report
from kernelgate.runner.isolation.on_demand import HookWatcher, OnDemand, signature
from kernelgate.runner.isolation.planning import plan

#: Makes the child write its Python stack, even while the GIL is held.
DUMP_STACK = signal.SIGRTMIN + 3

#: The attribute in which a report carries its diagnosis: as JSON, since plugins copy reports.
_FOUND = "kernelgate_found"
_FAILED = "a case failed"
#: pytest's wrappers around the error of an import.
_IMPORT_WRAPPERS = ("CollectError", "ConftestImportFailure", "PluginImportFailure")

#: Imported once, by the fork server.
_CHECKS = discovery.import_plugins()

Wrapper = Generator[None, Any, Any]


def main(args: Sequence[str], connection: Connection, stacks: int) -> int:
    channel = _Channel(connection)
    os.set_inheritable(connection.fileno(), False)
    faulthandler.enable(stacks, all_threads=False)
    faulthandler.register(DUMP_STACK, stacks, all_threads=False)
    sys.argv[:] = ["pytest", *args]
    exiting.protect_shared_files()
    startup, session = _Startup(channel, stacks), _Session(channel)
    cases = _Cases(channel, startup.load)
    for check in _CHECKS:
        hooks.PLUGINS.register(check)
    plugins = [startup, session, cases, *_CHECKS]
    try:
        code = int(pytest.main(list(args), plugins=plugins))
    except (Exception, pytest.fail.Exception) as error:
        code = 1
        session.fail(f"pytest failed as it ended: {describe(error)}")
    except SystemExit as error:
        code = error.code if isinstance(error.code, int) else int(error.code is not None)
    if cases.stop and code and not session.saw_failure:
        session.fail(f"a hook set pytest's exit status to {code}")
    sys.stdout.flush()
    if cases.stop and cases.stop.fully and not _device_fault():
        faulthandler.enable(stacks, all_threads=False)  # pytest has pointed it at stderr again.
        with tempfile.TemporaryFile() as stderr:
            os.dup2(stderr.fileno(), 2)
        channel.share_stderr()
        exiting.exit_interpreter()
    return 0 if cases.stop else code


class _Channel:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._pid = self._sender = os.getpid()
        self._lock = threading.Lock()

    @property
    def in_fork(self) -> bool:
        return os.getpid() != self._pid

    def send_from_here(self) -> None:
        """Let this process report: a plugin may run a case in a fork, while the child waits."""
        self._sender = os.getpid()

    def send(self, message: object) -> None:
        if os.getpid() == self._sender:  # A test may fork, and its fork may compile.
            with self._lock:
                self._connection.send(message)

    def share_stderr(self) -> None:
        """Let the supervisor read the file that stderr goes to, should this process die."""
        self.send(messages.Capturing())
        send_handle(self._connection, 2, 0)

    def receive(self) -> Any:
        if self.in_fork:
            os._exit(0)
        return self._connection.recv()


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
        self._on_demand, self._watcher = OnDemand(), HookWatcher()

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
        if self._request.on_demand:
            config.pluginmanager.register(self._on_demand)
        if not self._request.planned:
            config.pluginmanager.register(self._watcher)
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
            self._channel.share_stderr()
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
        if self._request.lazily or self._request.on_demand:  # Names in modules are not found yet.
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
        collected = self._collected(session.items)
        if not self._request.planned:
            cases = tuple(map(self._plan, session.items))
            collected = replace(
                collected, cases=cases, deselected=tuple(map(plan, self._deselected))
            )
        self._channel.send(collected)
        return result

    def load(self, session: pytest.Session, nodeid: str) -> list[pytest.Item]:
        """Collect what was put off of a case. Hooks may mark the items; the plan selects them."""
        self._loading = nodeid.partition("::")[0]
        module = self._put_off.pop(self._loading, None)
        items = list(session.genitems(module)) if module else []
        items += self._on_demand.build(session, nodeid)
        config = session.config
        config.hook.pytest_collection_modifyitems(session=session, config=config, items=items[:])
        session.items += items
        self._channel.send(self._collected(items))
        return items

    def _collected(self, items: Sequence[pytest.Item]) -> messages.Collected:
        on_demand = self._request.on_demand
        return messages.Collected({i.nodeid: signature(i) if on_demand else None for i in items})

    def _plan(self, item: pytest.Item) -> messages.Planned:
        return replace(plan(item), signature=None if self._watcher.keeps_state else signature(item))

    def _puts_off(self, collector: pytest.Collector) -> bool:
        is_file = isinstance(collector, pytest.File)
        return self._request.lazily and is_file and collector.nodeid != self._loading

    def _refuse(self, error: pytest.UsageError) -> None:
        self._channel.send(messages.Refused("\n".join(map(str, error.args))))

    def _uncollected(
        self, scope: str, error: BaseException, text: str, *, fatal: bool = False
    ) -> None:
        while type(error).__name__ in _IMPORT_WRAPPERS and error.__cause__:
            error = error.__cause__
        if str(error) not in text and fatal:
            text = f"{text}: {describe(error)}"
        case = replace(diagnose(scope, error, "collect"), scope=True)
        self._channel.send(messages.Uncollected(case, text, fatal))


class _Session:
    """Reports whatever would make plain pytest exit with an error, other than a case's outcome."""

    def __init__(self, channel: _Channel) -> None:
        self._channel = channel
        self._failed_reports = 0

    def fail(self, cause: str) -> None:
        self._channel.send(messages.SessionFailed(cause))

    @property
    def saw_failure(self) -> bool:
        """If so, a hook that stops the session or sets its exit status may only be reacting."""
        return bool(self._failed_reports) or self._session.shouldstop == _FAILED

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Keep an error in a session fixture's teardown from whichever case happens to be last."""
        self._session = session
        tear_down: Callable[[Any], None] = session._setupstate.teardown_exact

        def tear_down_session_apart(nextitem: pytest.Item | None) -> None:
            __tracebackhide__ = True
            if nextitem or self._channel.in_fork:
                return tear_down(nextitem)
            try:
                return tear_down(session)  # All but what the session itself holds.
            finally:
                try:
                    tear_down(None)
                except (Exception, pytest.fail.Exception, BaseExceptionGroup) as error:
                    if not _device_fault():
                        self.fail(f"a session fixture's teardown failed: {describe(error)}")

        vars(session._setupstate)["teardown_exact"] = tear_down_session_apart

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self) -> Wrapper:
        return (yield from self._count_failures())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collectreport(self) -> Wrapper:
        return (yield from self._count_failures())

    def _count_failures(self) -> Wrapper:
        before = self._session.testsfailed
        result = yield
        self._failed_reports += self._session.testsfailed - before
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Wrapper:
        result = yield
        reason = self._session.shouldfail or self._session.shouldstop
        if reason and not self.saw_failure:
            self.fail(f"a hook stopped the session: {reason}")
        return result

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Wrapper:
        """The cases are in the record already, so they must not decide this exit status too."""
        result = yield
        session.testsfailed = max(0, session.testsfailed - self._failed_reports)
        session.testscollected = max(1, len(session.items))
        return result

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.fail(f"INTERNALERROR: {describe(excinfo.value)}")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if isinstance(excinfo.value, pytest.exit.Exception) and excinfo.value.returncode != 0:
            self.fail(describe(excinfo.value))


class _Cases:
    """Runs one case at a time, and reports a stage that did not pass as soon as it ends."""

    def __init__(
        self, channel: _Channel, load: Callable[[pytest.Session, str], list[pytest.Item]]
    ) -> None:
        self._channel, self._load = channel, load
        self._in_call = self._failed = False
        #: What unittest's `expectedFailure` hides: the test's error, or None if it passed.
        self._hidden: list[BaseException | None] = []
        #: The request that ended the session, if one did.
        self.stop: messages.Stop | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._config = session.config
        items = {item.nodeid: item for item in session.items}
        phases.listen(self._entered)
        while not isinstance(request := self._channel.receive(), messages.Stop):
            if isinstance(request, messages.Load):
                items |= {item.nodeid: item for item in self._load(session, request.nodeid)}
                continue
            self._channel.send(messages.Started())
            item, next_item = items[request.nodeid], items.get(request.next_nodeid or "")
            with evidence.collecting(lambda fields: self._channel.send(messages.Attached(fields))):
                session.config.hook.pytest_runtest_protocol(item=item, nextitem=next_item)
            sys.stdout.flush()
            self._channel.send(messages.Finished())
        self.stop = request
        return True

    def _entered(self, phase: Any) -> None:
        self._channel.send(messages.Entered(phase))

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_runtest_setup")
    def pytest_begin_try(self) -> Wrapper:
        self._failed = False
        self._channel.send_from_here()
        self._channel.send(messages.SettingUp())
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_runtest_call")
    def pytest_mark_call(self, item: pytest.Item) -> Wrapper:
        """A report that is made during the call is a subtest's."""
        __tracebackhide__ = True
        self._in_call, self._hidden = True, _watch_expected_failure(item)
        try:
            return (yield)
        finally:
            self._in_call = False

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Wrapper:
        __tracebackhide__ = True
        return (yield from _then_synchronize())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Wrapper:
        if self._failed:  # One failure is enough.
            return (yield)
        return (yield from _then_synchronize())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Wrapper:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if call.when == "call" and self._hidden and not self._in_call:
            error = self._hidden.pop()
        case = (
            diagnose(item.nodeid, error, call.when) if error else Case(item.nodeid, Outcome.PASSED)
        )
        setattr(report, _FOUND, json.dumps(schema.dump(case)))
        if not self._in_call and (error or call.when == "call"):
            self._channel.send(messages.Found(case))
        if case.outcome in RED:
            # This process is about to be replaced: pytest then tears every fixture down.
            self._failed, item.session.shouldstop = True, item.session.shouldstop or _FAILED
        return report

    @pytest.hookimpl(trylast=True)  # pytest first fails a test for its subtests.
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        found = getattr(report, _FOUND, None)
        case = schema.load(Case, json.loads(found)) if found else diagnose_report(report)
        if case and subtests.is_subtest(report):
            name, xfail = (
                subtests.describe(report, self._config),
                report.failed != (case.outcome in RED),
            )
            self._channel.send(messages.FoundSubtest(replace(case, id=name, xfail=xfail)))
        elif case and not found:
            self._channel.send(messages.Found(case))
        data = self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
        data.pop(_FOUND, None)
        self._channel.send(messages.Reported(messages.plain(data)))

    def pytest_warning_recorded(
        self, warning_message: warnings.WarningMessage, when: str, nodeid: str
    ) -> None:
        if when != "config":  # The supervisor has those of its own.
            said = warning_message
            name, text = said.category.__name__, str(said.message)
            self._channel.send(messages.Warned(name, text, said.filename, said.lineno, nodeid))


def _watch_expected_failure(item: pytest.Item) -> list[BaseException | None]:
    """A list that gets the true result of a unittest `expectedFailure`, which pytest drops."""
    results: list[BaseException | None] = []
    if isinstance(item, TestCaseFunction):

        def failed(test: Any, excinfo: Any, *rest: Any) -> None:
            results.append(excinfo[1] if isinstance(excinfo, tuple) else excinfo.value)
            type(item).addExpectedFailure(item, test, excinfo, *rest)

        def passed(*arguments: Any) -> None:
            results.append(None)
            type(item).addUnexpectedSuccess(item, *arguments)

        vars(item).update(addExpectedFailure=failed, addUnexpectedSuccess=passed)
    return results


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
