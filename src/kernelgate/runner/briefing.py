"""What the controller settles once for all of its workers."""

from dataclasses import dataclass

from kernelgate.machine import Target
from kernelgate.records import Case, Identity
from kernelgate.runner.messages import Invocation, Planned

#: Its key in xdist's `workerinput`.
KEY = "kernelgate"


@dataclass(frozen=True)
class Briefing:
    invocation: Invocation
    target: Target
    cases: tuple[Planned, ...]
    #: Scopes that kill the process that imports them.
    avoid: tuple[Case, ...]
    #: With a case's id added, the command that runs it alone.
    rerun: str
    gpu_arch: str | None = None
    toolchain: Identity | None = None
