"""Makes an xdist worker a supervisor."""

import os
import pickle
import signal

import pytest

from kernelgate.case import options
from kernelgate.errors import MachineError
from kernelgate.machine import hardware, lifetime
from kernelgate.records import ROOT, Case, schema
from kernelgate.records.outcomes import Outcome
from kernelgate.runner.isolation.memory_lock import MemoryLock
from kernelgate.runner.isolation.messages import Uncollected
from kernelgate.runner.isolation.supervisor import Supervisor
from kernelgate.runner.xdist import hosts, worker_config
from kernelgate.runner.xdist.proxy_items import ProxyItems
from kernelgate.runner.xdist.worker_config import Plan, WorkerConfig


def join(config: pytest.Config) -> None:
    workerinput = vars(config)["workerinput"]
    if worker_config.KEY not in workerinput:
        return
    lifetime.die_with_parent()
    # On Ctrl-C a worker just dies, and its keepers clean up: only the controller has to unwind.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    told = schema.load(WorkerConfig, workerinput.pop(worker_config.KEY))
    coming = workerinput.pop(worker_config.PLAN)
    failures = workerinput.pop(worker_config.FAILURES)
    avoid = []
    try:
        told = hosts.settle_in(config, told)
    except MachineError as error:
        avoid.append(Case(ROOT, Outcome.MACHINE_ERROR, message=str(error), scope=True))
    deadlines = options.deadlines(config.option)
    supervisor = Supervisor(told.invocation, os.environ, deadlines, told.target, told.gpu_arch)
    config.add_cleanup(supervisor.close)
    supervisor.report_failure = lambda case: failures.send(
        schema.dump(hosts.masked(case, told, supervisor.root))
    )
    supervisor.preload()
    supervisor.basetemp, supervisor.workerinput = config.option.basetemp, dict(workerinput)
    if (
        told.gpus and os.environ.get(hardware.VISIBLE) == told.visible
    ):  # Else a conftest has chosen.
        supervisor.variables = {hardware.VISIBLE: told.gpus[told.number % len(told.gpus)]}
    supervisor.room = room = MemoryLock(told.invocation.run)
    config.add_cleanup(room.close)
    try:
        plan: Plan = pickle.loads(coming if isinstance(coming, bytes) else coming.receive())
    except EOFError:  # The controller has given up.
        plan = Plan()
    supervisor.avoided = {c.id: Uncollected(c, c.message) for c in (*plan.avoid, *avoid)}
    config.pluginmanager.register(ProxyItems(told, plan.cases, supervisor))
