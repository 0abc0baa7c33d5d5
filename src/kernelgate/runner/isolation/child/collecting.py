"""Configures the child's pytest and collects, telling the supervisor whose code is running."""

import faulthandler
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pytest

from kernelgate.case import Wrapper
from kernelgate.case.options import CHILD_PLUGIN, TARGET
from kernelgate.records import ROOT
from kernelgate.runner.isolation import messages
from kernelgate.runner.isolation.child.channel import Channel
from kernelgate.runner.isolation.child.on_demand import HookWatcher, OnDemand, signature
from kernelgate.runner.isolation.child.planning import plan
from kernelgate.runner.isolation.diagnosis import describe, device_fault, diagnose

#: pytest's wrappers around the error of an import.
_IMPORT_WRAPPERS = ("CollectError", "ConftestImportFailure", "PluginImportFailure")


class CollectPlugin:
    __name__ = CHILD_PLUGIN

    def __init__(self, channel: Channel, stacks: int) -> None:
        self._channel, self._stacks = channel, stacks
        self._scopes = [ROOT]
        self._deselected: list[pytest.Item] = []
        self._incomplete = self._capturing = False
        #: The modules that are found and not yet imported, by id.
        self._deferred: dict[str, pytest.File] = {}
        self._loading: str | None = None
        self._on_demand, self._watcher = OnDemand(), HookWatcher()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_parse(self) -> Wrapper:
        try:
            return (yield)
        except pytest.UsageError as error:
            self._send_usage_error(error)
        except BaseException as error:
            self._send_uncollected(ROOT, error, str(error), fatal=True)
        os._exit(1)

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        self._channel.send(messages.Importing(ROOT))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        self._channel.send(messages.Configured(str(config.rootpath)))
        self._request: messages.Collect = self._channel.receive()
        config.stash[TARGET] = self._request.target
        # Distributing, stopping early and writing reports are left to the supervisor.
        vars(config.option).update(
            numprocesses=0, dist="no", tx=[], maxfail=0, xmlpath=None, stepwise=False
        )
        config.option.basetemp = self._request.basetemp
        if self._request.on_demand:
            config.pluginmanager.register(self._on_demand)
        if not self._request.has_plan:
            config.pluginmanager.register(self._watcher)
        if self._request.workerinput:
            vars(config).update(workerinput=self._request.workerinput, workeroutput={})
        try:
            return (yield)
        except pytest.UsageError as error:
            self._send_usage_error(error)
            os._exit(1)

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        if config.pluginmanager.unregister(name="terminalreporter"):
            devnull = Path(os.devnull).open("w")  # noqa: SIM115
            silent = pytest.TerminalReporter(config, devnull)
            config.pluginmanager.register(silent, "terminalreporter")
        faulthandler.enable(self._stacks, all_threads=False)  # pytest has pointed it at stderr.

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        scope = collector.nodeid or ROOT
        is_file = isinstance(collector, pytest.File)
        if self._defers(collector):
            return (yield)
        if is_file and not self._capturing:  # pytest captures the output of files only.
            self._capturing = True
            self._channel.share_stderr()
        self._scopes.append(scope)
        self._channel.send(messages.Importing(scope))
        report: pytest.CollectReport = yield
        if is_file and (fault := device_fault()):
            self._send_uncollected(scope, fault, str(fault), fatal=True)
        self._scopes.pop()
        self._channel.send(messages.Importing(self._scopes[-1]))
        if not report.passed:
            self._incomplete = True
            if scope not in self._request.avoid:
                error = vars(report)["call"].excinfo.value
                self._send_uncollected(scope, error, report.longreprtext)
        if collector is collector.session and self._incomplete:
            # Else `broken.py::test` among the arguments would be a usage error, and stop the rest.
            missing = collector.session._notfound
            missing[:] = [(argument, nodes) for argument, nodes in missing if nodes]
        return report

    @pytest.hookimpl(tryfirst=True, specname="pytest_make_collect_report")
    def pytest_avoid_scope(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if isinstance(collector, pytest.File) and self._defers(collector):
            self._deferred[collector.nodeid] = collector
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        if collector.nodeid not in self._request.avoid:
            return None
        return pytest.CollectReport(collector.nodeid, "skipped", ("", 0, "avoided"), [])

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._deselected += items

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Wrapper:
        if (
            self._request.defer_modules or self._request.on_demand
        ):  # Names in modules are not found yet.
            session.config.args = [each.partition("::")[0] for each in session.config.args]
        try:
            result = yield
        except pytest.UsageError:
            raise
        except Exception as error:  # A conftest's hook.
            self._send_uncollected(self._scopes[-1], error, repr(error), fatal=True)
            os._exit(1)
        for name in ("lfplugin", "nfplugin"):  # Their caches must not change under later children.
            session.config.pluginmanager.unregister(name=name)
        if not self._request.has_plan:
            selected = tuple(map(self._plan, session.items))
            self._channel.send(messages.Selected(selected, tuple(map(plan, self._deselected))))
        self._send_collected(session.items)
        return result

    def load(self, session: pytest.Session, nodeid: str) -> list[pytest.Item]:
        """Collect a case's deferred module or item. Hooks may mark items, and not deselect them."""
        self._loading = nodeid.partition("::")[0]
        module = self._deferred.pop(self._loading, None)
        items = list(session.genitems(module)) if module else []
        items += self._on_demand.build(session, nodeid)
        config = session.config
        config.hook.pytest_collection_modifyitems(session=session, config=config, items=items[:])
        session.items += items
        self._send_collected(items)
        return items

    def _send_collected(self, items: Sequence[pytest.Item]) -> None:
        ids = {item.nodeid: signature(item) if self._request.on_demand else None for item in items}
        self._channel.send(messages.Collected(ids))

    def _plan(self, item: pytest.Item) -> messages.Planned:
        return replace(plan(item), signature=None if self._watcher.keeps_state else signature(item))

    def _defers(self, collector: pytest.Collector) -> bool:
        is_file = isinstance(collector, pytest.File)
        return self._request.defer_modules and is_file and collector.nodeid != self._loading

    def _send_usage_error(self, error: pytest.UsageError) -> None:
        self._channel.send(messages.UsageError("\n".join(map(str, error.args))))

    def _send_uncollected(
        self, scope: str, error: BaseException, text: str, *, fatal: bool = False
    ) -> None:
        while type(error).__name__ in _IMPORT_WRAPPERS and error.__cause__:
            error = error.__cause__
        if str(error) not in text and fatal:
            text = f"{text}: {describe(error)}"
        case = replace(diagnose(scope, error, "collect"), scope=True)
        self._channel.send(messages.Uncollected(case, text, fatal))
