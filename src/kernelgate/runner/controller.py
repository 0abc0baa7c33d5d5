"""The main pytest process: it has a child collect the cases, and writes the record."""

import argparse
import os
import secrets
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from kernelgate import PACKAGE
from kernelgate.case import Wrapper, options
from kernelgate.checks.sanitizer import launch
from kernelgate.errors import InputError, MachineError
from kernelgate.machine.gpu_models import SIMULATE
from kernelgate.machine.hardware import Target, find_device
from kernelgate.machine.manifest import Manifest, read_manifest
from kernelgate.machine.provenance import describe_run
from kernelgate.records import ROOT, Case, run_status, schema
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.model import SESSION
from kernelgate.records.outcomes import Outcome, Require
from kernelgate.runner import reporting
from kernelgate.runner.isolation.children import ChildManager
from kernelgate.runner.isolation.diagnosis import describe, is_failing_exit
from kernelgate.runner.isolation.messages import Invocation, Planned
from kernelgate.runner.isolation.supervisor import Supervisor
from kernelgate.runner.recording import Recording
from kernelgate.runner.xdist.distribution import Distribution
from kernelgate.runner.xdist.proxy_items import ProxyItem, ProxyItems
from kernelgate.runner.xdist.worker_config import Plan, WorkerConfig
from kernelgate.toolchains import only_toolchain


class Controller:
    def __init__(self, config: pytest.Config, parsed: argparse.Namespace) -> None:
        if getattr(parsed, "usepdb", False) or getattr(parsed, "trace", False):
            raise InputError("a debugger cannot reach an isolated case; leave out --kernelgate")
        if getattr(parsed, "dist", None) == "each":
            raise InputError("a record holds one result a case, so --dist each cannot be used")
        self._config = config
        #: Failures of a pytest session, in any process. Another thread adds those of workers.
        self._session_failures: list[Case] = []
        self._ready_pipe = os.environ.pop(options.AFTER, None)
        self._sanitizer = options.sanitizer(parsed)
        unusable = None
        try:
            self._begin_imports(parsed)
        except MachineError as error:  # There is no record to put it in yet.
            unusable = error
        self._require = Require(parsed.kernelgate_require)
        self._needs_kernel: bool = parsed.kernelgate_require_kernel
        self._root = config.invocation_params.dir
        path = self._root / Path(parsed.kernelgate).expanduser()
        manifest = read_manifest(Path(sys.prefix))
        env = parsed.kernelgate_env or (manifest.env if manifest else path.stem)
        run = describe_run(env, parsed.kernelgate_arch)
        toolchain = manifest.toolchain if manifest else only_toolchain(run.packages)
        self._run = run = replace(run, toolchain=toolchain, seed=parsed.kernelgate_seed)
        self._issues = read_known_issues() if toolchain else ()
        rerun = _rerun_command(parsed, manifest)
        self._recording = Recording(path, self._run, config, parsed)
        config.add_cleanup(self._recording.close)
        try:
            if unusable:
                raise unusable
            self._try_conftests(parsed)
        except MachineError as error:
            self._recording.add(Case(ROOT, Outcome.MACHINE_ERROR, message=str(error), scope=True))
            raise
        self._worker_config = WorkerConfig(
            self._invocation, self._target, rerun, run.arch, run.toolchain
        )
        self._distribution = Distribution(
            config, self._worker_config, run, self._root, self._session_failures.append
        )
        config.pluginmanager.register(self._distribution)

    def _begin_imports(self, parsed: argparse.Namespace) -> None:
        """Start the fork server first: its imports take longer than the rest of the start-up."""
        options.check_machine(parsed)
        config, device = self._config, find_device()
        self._gpu_arch = device.arch if device else None
        self._target = Target.choose(parsed.kernelgate_arch, self._gpu_arch)
        plugins = [
            f"-p{name}" for name in config.invocation_params.plugins or () if type(name) is str
        ]
        self._invocation = Invocation(
            args=(*plugins, *options.without_record(list(map(str, config.invocation_params.args)))),
            cwd=str(config.invocation_params.dir),
            sys_path=tuple(sys.path),
            preload=tuple(config.getini("kernelgate_preload")),
            launcher=launch.launcher(config, self._sanitizer, self._target),
            run=secrets.token_hex(16),
            independent=config.getini("kernelgate_independent"),
            simulates=config.getini("kernelgate_simulate"),
        )
        if self._invocation.simulates and not self._target.runs:
            variables = pytest.MonkeyPatch()
            variables.setenv(SIMULATE, self._target.arch)  # For xdist's workers on this machine.
            config.add_cleanup(variables.undo)
        self._children = self._new_manager(self._invocation, parsed)

    def _new_manager(self, invocation: Invocation, parsed: argparse.Namespace) -> ChildManager:
        deadlines = options.deadlines(parsed)
        manager = ChildManager(invocation, deadlines, self._target, self._session_failures.append)
        self._config.add_cleanup(manager.close)
        return manager

    def _try_conftests(self, parsed: argparse.Namespace) -> None:
        """Load the first conftests in a child. Workers wait for this, so they skip the preload."""
        trial = self._children
        if getattr(parsed, "numprocesses", None) or getattr(parsed, "tx", None):
            trial = self._new_manager(replace(self._invocation, preload=()), parsed)
        if broken := trial.load_conftests():
            self._recording.add(broken.case)
            raise InputError(f"{broken.case.outcome} before any test was collected: {broken.text}")
        self._root = self._recording.masker.root = Path(trial.root)
        if trial is not self._children:
            self._children.suspects = trial.suspects  # A conftest may have failed once.
            trial.close()

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self, session: pytest.Session) -> Wrapper:
        config = session.config
        config.option.continue_on_collection_errors = True
        result = yield  # xdist starts its workers.
        plan = Plan()
        try:
            self._distribution.read_earlier_records()
            plan = self._collect(config)
        finally:
            self._distribution.send_plan(plan)
        self._cases = plan.cases
        if config.pluginmanager.has_plugin("dsession"):
            if not plan.cases:  # No worker will start a child whose exit could be checked.
                self._children.finish()
            self._children.free_memory(kill=True)
        else:
            supervisor = Supervisor(self._children, self._target, self._gpu_arch)
            config.pluginmanager.register(ProxyItems(self._worker_config, plan.cases, supervisor))
        return result

    def _collect(self, config: pytest.Config) -> Plan:
        if self._ready_pipe and not os.read(int(self._ready_pipe), 1):
            raise pytest.UsageError("kernelgate: the env's import was not confirmed")
        self._children.basetemp = config.option.basetemp
        self._collection = collection = self._children.collect()
        self._root = self._recording.masker.root = Path(self._children.root)
        own = self._recording.plan(collection.uncollected, collection.selected.cases)
        cases = _under_sanitizer(own, self._sanitizer)
        for scope in collection.uncollected.values():
            self._recording.add(scope.case)
        return Plan(cases, tuple(scope.case for scope in self._children.avoided.values()))

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Wrapper:
        hook = session.config.hook
        for scope in self._collection.uncollected.values():
            report = reporting.collect_report(scope, self._run.toolchain, self._issues)
            hook.pytest_collectreport(report=report)
        reporting.replay_warnings(session.config, self._collection.warnings, "collect")
        deselected = [ProxyItem.of(session, case) for case in self._collection.selected.deselected]
        if not session.config.pluginmanager.has_plugin("dsession"):  # For the terminal's count.
            selected = [ProxyItem.of(session, case) for case in self._cases]
            found = pytest.CollectReport("", "passed", None, [*selected, *deselected])
            hook.pytest_collectreport(report=found)
        if deselected:
            hook.pytest_deselected(items=deselected)
        return (yield)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for data in getattr(report, reporting.CASE, ()):
            self._recording.add(schema.load(Case, data))
        self._record_session_failure()

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if not isinstance(excinfo.value, BrokenPipeError):  # The output's reader has exited.
            self._fail_session(f"INTERNALERROR: {describe(excinfo.value)}")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if is_failing_exit(excinfo.value):
            self._fail_session(describe(excinfo.value))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Wrapper:
        status = yield
        return getattr(report, reporting.STATUS, status)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Wrapper:
        if self._config.rootpath != PACKAGE:  # A user's plugins may read the list of failures.
            return (yield)
        with reporting.new_causes_only(terminalreporter, self._recording.record, self._issues):
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Wrapper:
        if self._recording.broken:
            return (yield)
        self._record_session_failure()
        if failure := self._recording.record.results.get(SESSION):
            reporting.show_session_failure(session.config, failure)
        session.exitstatus = before = self._exit_code(session)
        result: Any = []
        try:
            result = yield
        except BrokenPipeError:
            raise
        except (Exception, pytest.fail.Exception) as error:
            if isinstance(error, pytest.exit.Exception) and not error.returncode:
                raise
            self._fail_session(f"pytest_sessionfinish failed: {describe(error)}")
        if session.exitstatus and not before:
            self._fail_session(f"a hook set pytest's exit status to {int(session.exitstatus)}")
        self._record_session_failure()
        record = self._recording.record
        if SESSION in record.results and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if terminal := session.config.pluginmanager.get_plugin("terminalreporter"):
            green = session.exitstatus == pytest.ExitCode.OK
            terminal.write_sep("=", "kernelgate", green=green, red=not green)
            summary = run_status.summary(record, self._issues, self._require, self._needs_kernel)
            for line in (*self._recording.remarks(), *summary):
                terminal.write_line(line)
        return result

    def _exit_code(self, session: pytest.Session) -> int:
        record, codes = self._recording.record, pytest.ExitCode
        code = self._recording.exit_code(session.exitstatus, self._issues)
        if code in (codes.OK, codes.NO_TESTS_COLLECTED) and SESSION in record.results:
            return codes.TESTS_FAILED
        if code == codes.OK:
            if not {case.outcome for case in record.cases} - {Outcome.SKIPPED}:
                return codes.NO_TESTS_COLLECTED
            if (
                run_status.why_not_green(record, self._require, self._needs_kernel)
                or self._ended_early()
            ):
                return codes.TESTS_FAILED
        elif code == codes.NO_TESTS_COLLECTED and session.testsfailed:
            return codes.TESTS_FAILED
        return code

    def _fail_session(self, cause: str) -> None:
        self._session_failures.append(Case(SESSION, Outcome.ERROR, message=cause))

    def _record_session_failure(self) -> None:
        if self._session_failures:
            self._recording.add(self._session_failures[0])

    def _ended_early(self) -> bool:
        return any(case.outcome is Outcome.NOT_RUN for case in self._recording.record.cases)


def _rerun_command(parsed: argparse.Namespace, manifest: Manifest | None) -> str:
    env = manifest and manifest.exact_arguments
    command = [f"kernelgate run {env} --" if env else "pytest --kernelgate rerun.jsonl"]
    for name in ("arch", "seed"):
        if value := getattr(parsed, f"kernelgate_{name}"):
            command.append(f"--kernelgate-{name}={value}")
    if tool := options.sanitizer(parsed):
        command.append(f"--kernelgate-sanitize-tool={tool}")
    return " ".join(command)


def _under_sanitizer(cases: Iterable[Planned], tool: str | None) -> tuple[Planned, ...]:
    """Under a sanitizer, nothing is timed and a case's own deadlines stretch like the others."""
    if not tool:
        return tuple(cases)
    return tuple(replace(c, timed=False, deadlines=options.stretched(c.deadlines)) for c in cases)
