"""The controller's xdist hooks: the number of workers, their settings, and the scheduler."""

import os
import pickle
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from kernelgate.case import options
from kernelgate.machine import capacity, hardware
from kernelgate.records import Case, Run, schema
from kernelgate.records.outcomes import RED
from kernelgate.runner import reporting
from kernelgate.runner.xdist import hosts, ordering, worker_config
from kernelgate.runner.xdist.scheduler import Scheduler
from kernelgate.runner.xdist.worker_config import Plan, WorkerConfig
from kernelgate.toolchains import TOOLCHAINS


class Distribution:
    """Workers start while the cases are still being collected, and wait for the plan."""

    def __init__(
        self,
        config: pytest.Config,
        worker: WorkerConfig,
        run: Run,
        root: Path,
        report_failure: Callable[[Case], None],
    ) -> None:
        #: Called on another thread, when a worker's pytest session has failed.
        self._report_failure = report_failure
        self._config, self._run, self._root = config, run, root
        visible = os.environ.get(hardware.VISIBLE)
        self._worker = replace(worker, gpus=hardware.gpu_orders(), visible=visible)
        self._workers = 0
        self._waiting: list[Any] = []
        self._plan = Plan()
        self._pickled_plan: bytes | None = None
        self._seconds: dict[str, float] = {}
        self._scheduler: Scheduler | None = None

    def read_earlier_records(self) -> None:
        patterns = map(self._root.joinpath, self._config.getini("kernelgate_earlier"))
        paths = (path for pattern in patterns for path in pattern.parent.glob(pattern.name))
        self._seconds = ordering.earlier_seconds(paths)

    def send_plan(self, plan: Plan) -> None:
        self._plan, self._pickled_plan = plan, pickle.dumps(plan)
        while self._waiting:
            self._waiting.pop().send(self._pickled_plan)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_auto_num_workers(self) -> int | None:
        if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
            return None
        toolchain = self._run.toolchain and TOOLCHAINS.get(self._run.toolchain.name)
        return capacity.workers(toolchain.worker_memory if toolchain else 0)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config) -> None:
        """xdist would take the record for a test file that it has to find on each host."""
        args = options.without_record(list(map(str, config.invocation_params.args)))
        config.invocation_params = replace(config.invocation_params, args=tuple(args))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        remote = hosts.describe(node, self._run, self._root)
        worker = replace(self._worker, number=self._workers, remote=remote)
        self._workers += 1
        if (plan := self._pickled_plan) is None:
            self._waiting.append(plan := node.gateway.newchannel())
        node.workerinput |= {worker_config.KEY: schema.dump(worker), worker_config.PLAN: plan}
        node.workerinput[worker_config.FAILURES] = failures = node.gateway.newchannel()
        failures.setcallback(lambda data: self._report_failure(schema.load(Case, data)))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config) -> Scheduler | None:
        """The other modes of `--dist` stay xdist's."""
        if config.option.dist not in ("load", "loadgroup"):
            return None
        cases, independent = self._plan.cases, self._worker.invocation.independent
        units = ordering.units(cases, self._seconds, self._workers, independent=independent)
        self._scheduler = Scheduler(cases, units, self._workers, look_ahead=not independent)
        return self._scheduler

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._scheduler and (data := getattr(report, reporting.CASE, None)):
            node, case = vars(report).get("node"), data[-1]
            usages = case.get("toolchains", {}).values()
            digests = [digest for usage in usages for digest in usage.get("kernels", ())]
            self._scheduler.note_kernels(node, digests, sum(case.get("seconds", {}).values()))
            self._scheduler.note_outcome(node, failed=case["outcome"] in RED)
