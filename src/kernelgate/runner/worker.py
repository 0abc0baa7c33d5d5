"""Makes an xdist worker a supervisor."""

import os
import signal

import pytest

from kernelgate import lifetime, schema
from kernelgate.runner import briefing, options
from kernelgate.runner.messages import Uncollected
from kernelgate.runner.stand_ins import StandIns
from kernelgate.runner.supervisor import Supervisor


def join(config: pytest.Config) -> None:
    workerinput = dict(vars(config)["workerinput"])
    if briefing.KEY not in workerinput:
        return
    lifetime.die_with_parent()
    # On Ctrl-C a worker just dies, and its nursery cleans up: only the controller has to unwind.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    told = schema.load(briefing.Briefing, workerinput.pop(briefing.KEY))
    deadlines = options.deadlines(config.option)
    supervisor = Supervisor(told.invocation, os.environ, deadlines, told.target, told.gpu_arch)
    supervisor.avoided = {case.id: Uncollected(case, case.message) for case in told.avoid}
    supervisor.basetemp, supervisor.workerinput = config.option.basetemp, workerinput
    config.add_cleanup(lambda: supervisor.close(gently=False))
    config.pluginmanager.register(StandIns(told, supervisor))
