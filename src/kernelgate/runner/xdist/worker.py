"""Makes an xdist worker a supervisor."""

import os
import pickle
import signal

import pytest

from kernelgate.case import options
from kernelgate.case.lock import ReadWriteLock
from kernelgate.errors import MachineError
from kernelgate.machine import lifetime
from kernelgate.machine.hardware import VISIBLE
from kernelgate.records import ROOT, Case, schema
from kernelgate.records.outcomes import Outcome
from kernelgate.runner.isolation.children import ChildManager
from kernelgate.runner.isolation.messages import Uncollected
from kernelgate.runner.isolation.stalls import GpuLog
from kernelgate.runner.isolation.supervisor import Supervisor
from kernelgate.runner.xdist import hosts, worker_config
from kernelgate.runner.xdist.proxy_items import ProxyItems
from kernelgate.runner.xdist.worker_config import Plan, WorkerConfig


def join(config: pytest.Config) -> None:
    workerinput = vars(config)["workerinput"]
    if worker_config.KEY not in workerinput:
        return
    lifetime.die_with_parent()
    # On Ctrl-C a worker just dies, and its reapers clean up: only the controller has to unwind.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    worker = schema.load(WorkerConfig, workerinput.pop(worker_config.KEY))
    sent_plan = workerinput.pop(worker_config.PLAN)
    failures = workerinput.pop(worker_config.FAILURES)
    avoid = []
    try:
        worker = hosts.adapt_to_host(config, worker)
    except MachineError as error:
        avoid.append(Case(ROOT, Outcome.MACHINE_ERROR, message=str(error), scope=True))

    def report_failure(case: Case) -> None:
        failures.send(schema.dump(hosts.masked(case, worker, children.root)))

    deadlines = options.deadlines(config.option)
    children = ChildManager(worker.invocation, deadlines, worker.target, report_failure)
    config.add_cleanup(children.close)
    children.basetemp, children.workerinput = config.option.basetemp, dict(workerinput)
    gpu = 0
    if worker.gpus and os.environ.get(VISIBLE) == worker.visible:  # Else a conftest has chosen.
        gpu = worker.number % len(worker.gpus)
        children.variables = {VISIBLE: worker.gpus[gpu]}
    # Every worker opens these before the first case starts, so any of them may remove them.
    memory_lock = ReadWriteLock(f"kernelgate-memory-{worker.invocation.run}", 0o700)
    config.add_cleanup(memory_lock.remove)
    gpu_log = GpuLog(f"kernelgate-launches-{worker.invocation.run}-{gpu}")
    config.add_cleanup(gpu_log.remove)
    try:
        plan: Plan = pickle.loads(
            sent_plan if isinstance(sent_plan, bytes) else sent_plan.receive()
        )
    except EOFError:  # The controller has given up.
        plan = Plan()
    children.avoided = {c.id: Uncollected(c, c.message) for c in (*plan.avoid, *avoid)}
    supervisor = Supervisor(children, worker.target, worker.gpu_arch, memory_lock, gpu_log)
    config.pluginmanager.register(ProxyItems(worker, plan.cases, supervisor))
