"""The main pytest process: it has the cases collected once, and writes the record."""

import argparse
import os
import sys
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from kernelgate import health, schema
from kernelgate.envs.manifest import Manifest, read_manifest
from kernelgate.errors import InputError, MachineError
from kernelgate.known_issues import read_known_issues
from kernelgate.machine import Target, find_device
from kernelgate.outcomes import Outcome, Require
from kernelgate.provenance import describe_run
from kernelgate.records import ROOT, Case, RecordWriter
from kernelgate.records.plan import PlanLine
from kernelgate.records.scrub import scrub, scrub_id
from kernelgate.runner import briefing, options, reporting
from kernelgate.runner.messages import Invocation
from kernelgate.runner.stand_ins import StandIn, StandIns
from kernelgate.runner.supervisor import Supervisor


class Controller:
    def __init__(self, config: pytest.Config, parsed: argparse.Namespace) -> None:
        if getattr(parsed, "usepdb", False) or getattr(parsed, "trace", False):
            raise InputError("a debugger cannot reach an isolated case; leave out --kernelgate")
        if getattr(parsed, "dist", None) == "each":
            raise InputError("a record holds one result a case, so --dist each cannot be used")
        self._config = config
        self._require = Require(parsed.kernelgate_require)
        self._issues = read_known_issues()
        self._root = config.invocation_params.dir
        path = self._root / Path(parsed.kernelgate).expanduser()
        manifest = read_manifest(Path(sys.prefix))
        env = parsed.kernelgate_env or (manifest.env if manifest else path.stem)
        toolchain = manifest.toolchain if manifest else None
        run = describe_run(env, parsed.kernelgate_arch, toolchain)
        self._run = replace(run, seed=parsed.kernelgate_seed)
        self._rerun = _rerun_command(parsed, manifest)
        self._writer = RecordWriter(path, self._run)
        config.add_cleanup(self._writer.close)
        try:
            self._supervise(parsed)
        except MachineError as error:
            self._add(Case(ROOT, Outcome.MACHINE_ERROR, message=str(error), scope=True))
            raise

    def _supervise(self, parsed: argparse.Namespace) -> None:
        config = self._config
        find_device()  # The header could only leave a broken driver out.
        named = [
            f"-p{name}" for name in config.invocation_params.plugins or () if type(name) is str
        ]
        self._invocation = Invocation(
            args=(*named, *options.without_record(list(map(str, config.invocation_params.args)))),
            cwd=str(config.invocation_params.dir),
            sys_path=tuple(sys.path),
            preload=tuple(config.getini("kernelgate_preload")),
        )
        self._target = Target.choose(self._run.target, self._run.arch)
        # A controller of workers needs one child only, so it has no use for shared imports.
        distributing = getattr(parsed, "numprocesses", None) or getattr(parsed, "tx", None)
        own = replace(self._invocation, preload=()) if distributing else self._invocation
        self._supervisor = Supervisor(
            own, dict(os.environ), options.deadlines(parsed), self._target, self._run.arch
        )
        config.add_cleanup(lambda: self._supervisor.close(gently=False))
        if broken := self._supervisor.load_conftests():
            self._add(broken.case)
            raise InputError(f"{broken.case.outcome} before any test was collected: {broken.text}")
        self._root = Path(self._supervisor.root)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Before xdist starts its workers, which are told the plan."""
        config = session.config
        config.option.continue_on_collection_errors = True
        self._supervisor.basetemp = config.option.basetemp
        self._collection = collection = self._supervisor.collect()
        self._root = Path(self._supervisor.root)
        cases = tuple(collection.cases.values())
        ids = [
            scrub_id(case_id, self._root) for case_id in collection.uncollected | collection.cases
        ]
        mutants = {scrub_id(case.nodeid, self._root): case.mutant for case in cases if case.mutant}
        self._writer.plan(PlanLine(tuple(ids), mutants))
        for scope in collection.uncollected.values():
            self._add(scope.case)
        avoid = tuple(scope.case for scope in self._supervisor.avoided.values())
        self._briefing = briefing.Briefing(
            self._invocation,
            self._target,
            cases,
            avoid,
            self._rerun,
            self._run.arch,
            self._run.toolchain,
        )
        if config.pluginmanager.has_plugin("dsession"):
            self._supervisor.close(gently=False)
        else:
            config.pluginmanager.register(StandIns(self._briefing, self._supervisor))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[briefing.KEY] = schema.dump(self._briefing)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, Any, Any]:
        hook = session.config.hook
        for scope in self._collection.uncollected.values():
            report = reporting.collect_report(scope, self._run.toolchain, self._issues)
            hook.pytest_collectreport(report=report)
        reporting.replay_warnings(session.config, self._collection.warnings, "collect")
        deselected = [StandIn.of(session, case) for case in self._collection.deselected]
        if not session.config.pluginmanager.has_plugin("dsession"):  # For the terminal's count.
            selected = [StandIn.of(session, case) for case in self._briefing.cases]
            found = pytest.CollectReport("", "passed", None, [*selected, *deselected])
            hook.pytest_collectreport(report=found)
        if deselected:
            hook.pytest_deselected(items=deselected)
        return (yield)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if data := getattr(report, reporting.CASE, None):
            self._add(schema.load(Case, data))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        status = yield
        return getattr(report, reporting.STATUS, status)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, Any]:
        record = self._writer.record
        if session.exitstatus == pytest.ExitCode.OK:
            if not {case.outcome for case in record.cases} - {Outcome.SKIPPED}:
                session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
            elif health.shortfall(record, self._require) or self._ended_early():
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and session.testsfailed:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        result = yield
        if terminal := session.config.pluginmanager.get_plugin("terminalreporter"):
            green = session.exitstatus == pytest.ExitCode.OK
            terminal.write_sep("=", "kernelgate", green=green, red=not green)
            for line in health.summary(record, self._issues, self._require):
                terminal.write_line(line)
        return result

    def _ended_early(self) -> bool:
        return any(case.outcome is Outcome.NOT_RUN for case in self._writer.record.cases)

    def _add(self, case: Case) -> None:
        case_id = scrub_id(case.id, self._root)
        earlier = self._writer.record.results.get(case_id)
        if earlier is None or earlier.outcome is Outcome.NOT_RUN:
            message = scrub(case.message, self._root)
            rerun = case.rerun and scrub_id(case.rerun, self._root)
            self._writer.add(replace(case, id=case_id, message=message, rerun=rerun))


def _rerun_command(parsed: argparse.Namespace, manifest: Manifest | None) -> str:
    env = manifest and (manifest.arguments or manifest.env)
    words = [f"kernelgate run {env} --" if env else "pytest --kernelgate rerun.jsonl"]
    for name in ("arch", "seed"):
        if value := getattr(parsed, f"kernelgate_{name}"):
            words.append(f"--kernelgate-{name}={value}")
    return " ".join(words)
