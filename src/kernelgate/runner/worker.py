"""Makes an xdist worker a supervisor."""

import os
import pickle
import signal

import pytest

from kernelgate import lifetime, machine, schema
from kernelgate.errors import MachineError
from kernelgate.outcomes import Outcome
from kernelgate.records import ROOT, Case
from kernelgate.runner import briefing, hosts, options
from kernelgate.runner.briefing import Briefing, Plan
from kernelgate.runner.messages import Uncollected
from kernelgate.runner.room import Room
from kernelgate.runner.stand_ins import StandIns
from kernelgate.runner.supervisor import Supervisor


def join(config: pytest.Config) -> None:
    workerinput = vars(config)["workerinput"]
    if briefing.KEY not in workerinput:
        return
    lifetime.die_with_parent()
    # On Ctrl-C a worker just dies, and its keepers clean up: only the controller has to unwind.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    told = schema.load(Briefing, workerinput.pop(briefing.KEY))
    coming = workerinput.pop(briefing.PLAN)
    failures = workerinput.pop(briefing.FAILURES)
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
    if told.gpus and os.environ.get(machine.VISIBLE) == told.visible:  # Else a conftest has chosen.
        supervisor.variables = {machine.VISIBLE: told.gpus[told.number % len(told.gpus)]}
    supervisor.room = room = Room(told.invocation.run)
    config.add_cleanup(room.close)
    try:
        plan: Plan = pickle.loads(coming if isinstance(coming, bytes) else coming.receive())
    except EOFError:  # The controller has given up.
        plan = Plan()
    supervisor.avoided = {c.id: Uncollected(c, c.message) for c in (*plan.avoid, *avoid)}
    config.pluginmanager.register(StandIns(told, plan.cases, supervisor))
