"""The settings and the plan that the controller sends to its workers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kernelgate.machine.hardware import Target
from kernelgate.records import Case, Identity
from kernelgate.runner.isolation.messages import Invocation, Planned

#: Keys in xdist's `workerinput`: of the settings, and of the plan or a channel that will carry it.
KEY, PLAN = "kernelgate", "kernelgate_plan"
#: Likewise, of the channel on which a worker reports that a pytest session of its own failed.
FAILURES = "kernelgate_failures"


@dataclass(frozen=True)
class RemoteWorker:
    """Describes a worker that has files, packages or a GPU of its own."""

    #: pytest's rootdir there, if it is not left to pytest.
    root: str | None = None
    gpu: str | None = None
    #: The versions that the record names, of the packages that decide a result.
    packages: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class WorkerConfig:
    invocation: Invocation
    target: Target
    #: With a case's id added, the command that runs it alone.
    rerun: str
    gpu_arch: str | None = None
    toolchain: Identity | None = None
    #: The worker's index, from 0.
    number: int = 0
    #: The values of CUDA_VISIBLE_DEVICES that workers take in rotation, and its original value.
    gpus: tuple[str, ...] = ()
    visible: str | None = None
    remote: RemoteWorker | None = None


@dataclass(frozen=True)
class Plan:
    cases: tuple[Planned, ...] = ()
    #: Scopes that kill the process that imports them.
    avoid: tuple[Case, ...] = ()
