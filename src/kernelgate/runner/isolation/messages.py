"""What passes between a supervisor and the child process that runs its cases."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kernelgate.case.evidence import Evidence
from kernelgate.machine.hardware import Target
from kernelgate.records import Case, Mutant
from kernelgate.records.outcomes import Phase


@dataclass(frozen=True)
class Invocation:
    """How pytest was started, so that a child can start the same way."""

    args: tuple[str, ...]
    cwd: str
    sys_path: tuple[str, ...]
    preload: tuple[str, ...]
    #: The program, with its arguments, that the processes of cases run under.
    launcher: tuple[str, ...] = ()
    #: A random name, by which the workers of one machine find what they share.
    run: str = ""
    #: The suite's word that no case needs another module imported, or a fixture left up.
    independent: bool = False


@dataclass(frozen=True)
class Planned:
    """All that a supervisor knows of a case, whose module it never imports."""

    nodeid: str
    path: str
    domain: str
    line: int | None = None
    group: str | None = None
    arch: str | None = None
    deadlines: Mapping[str, float] = field(default_factory=dict)
    mutant: Mutant | None = None
    provoked: str | None = None
    timed: bool = False
    #: Its group only saves a compile.
    for_kernel: bool = False
    #: What the item must look like when it is built on demand. None if it must not be.
    signature: int | None = None


# From the supervisor.


@dataclass(frozen=True)
class Fork:
    """To the keeper."""

    args: tuple[str, ...]
    variables: Mapping[str, str]
    opens_gpu: bool


@dataclass(frozen=True)
class Collect:
    target: Target
    #: Scopes that killed an earlier child, and must not be imported again.
    avoid: frozenset[str]
    basetemp: str | None
    workerinput: dict[str, Any] | None
    #: The supervisor has the plan already, and needs only the ids.
    planned: bool = False
    #: Leave each module until `Load` names it.
    lazily: bool = False
    #: Leave each item until `Load` names it.
    on_demand: bool = False


@dataclass(frozen=True)
class Load:
    """Collect whatever was put off of this case: its module, or its item."""

    nodeid: str


@dataclass(frozen=True)
class RunCase:
    nodeid: str
    next_nodeid: str | None


@dataclass(frozen=True)
class Stop:
    """Tear the fixtures down and exit."""

    #: Run the exit handlers too, as plain pytest would.
    fully: bool = False


# From the child.


@dataclass(frozen=True)
class Importing:
    """The scope whose code runs from now on."""

    scope: str


@dataclass(frozen=True)
class Refused:
    """pytest rejected its arguments."""

    message: str


@dataclass(frozen=True)
class Configured:
    """The first conftests are loaded."""

    root: str


@dataclass(frozen=True)
class Uncollected:
    """A scope that failed or was skipped, with pytest's account of it."""

    case: Case
    text: str
    #: The process cannot be trusted with anything else.
    fatal: bool = False


@dataclass(frozen=True)
class Collected:
    #: With each item's signature, where items are built on demand.
    ids: Mapping[str, int | None]
    cases: tuple[Planned, ...] = ()
    deselected: tuple[Planned, ...] = ()


@dataclass(frozen=True)
class Capturing:
    """Followed by the descriptor of the file in which pytest captures stderr."""


@dataclass(frozen=True)
class Started:
    """The child is alive and has taken the case on."""


@dataclass(frozen=True)
class Entered:
    phase: Phase


@dataclass(frozen=True)
class Found:
    """The outcome of one stage of the case."""

    case: Case


@dataclass(frozen=True)
class FoundSubtest:
    """The outcome of a subtest, with its description for an id."""

    case: Case


@dataclass(frozen=True)
class SettingUp:
    """A try at the case begins. A plugin such as pytest-rerunfailures may make several."""


@dataclass(frozen=True)
class SessionFailed:
    """Something other than a case's outcome would make plain pytest exit with an error."""

    cause: str


@dataclass(frozen=True)
class Attached:
    """Further fields of the case's record."""

    fields: Evidence


@dataclass(frozen=True)
class Reported:
    """A serialised pytest report."""

    data: dict[str, Any]


@dataclass(frozen=True)
class Warned:
    category: str
    message: str
    filename: str
    line: int
    nodeid: str


@dataclass(frozen=True)
class Finished:
    """The case and its teardown are over."""


def plain(value: Any) -> Any:
    """A copy of built-in types only, so that unpickling it imports none of the user's code."""
    if value is None or type(value) in (bool, int, float, str, bytes):
        return value
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    return str(value)
