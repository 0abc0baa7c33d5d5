"""The messages between a supervisor and the child process that runs its cases."""

import signal
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kernelgate.case.evidence import Evidence
from kernelgate.machine.hardware import Target
from kernelgate.records import Case, Mutant
from kernelgate.records.outcomes import Phase

#: Makes the child write its Python stack, even while the GIL is held.
DUMP_STACK = signal.SIGRTMIN + 3


@dataclass(frozen=True)
class Invocation:
    """How pytest was started, so that a child can start the same way."""

    args: tuple[str, ...]
    cwd: str
    sys_path: tuple[str, ...]
    preload: tuple[str, ...]
    #: The program, with its arguments, that the processes of cases run under.
    launcher: tuple[str, ...] = ()
    #: A random name, by which the workers of one machine find their fork server and memory lock.
    run: str = ""
    #: The suite declares that its tests do not depend on each other's imports or fixtures.
    independent: bool = False
    #: A target that has no GPU here gets a simulated one.
    simulates: bool = False


@dataclass(frozen=True)
class Planned:
    """A case as the supervisor knows it, without importing its module."""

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
    #: The group comes from `same_kernel`: splitting it costs a compile, and breaks nothing.
    for_kernel: bool = False
    #: A shared fixture is among its parameters, and pytest has put the cases in its order.
    keeps_order: bool = False
    #: The signature that the item must have if it is built on demand. None forbids that.
    signature: int | None = None

    @property
    def test(self) -> str:
        """The id without its parameters."""
        return self.nodeid.partition("[")[0]


# From the supervisor.


@dataclass(frozen=True)
class Fork:
    """Asks a reaper to start its child."""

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
    has_plan: bool
    #: Import a module only when `Load` names it.
    defer_modules: bool
    #: Build an item only when `Load` names it.
    on_demand: bool


@dataclass(frozen=True)
class Load:
    """Collect this case's deferred module or item."""

    nodeid: str


@dataclass(frozen=True)
class RunCase:
    nodeid: str
    next_nodeid: str | None


@dataclass(frozen=True)
class Stop:
    """Tear the fixtures down and exit."""

    run_exit_handlers: bool = False


# From the child.


@dataclass(frozen=True)
class Importing:
    """The scope whose code runs from now on."""

    scope: str


@dataclass(frozen=True)
class UsageError:
    """pytest rejected its arguments."""

    message: str


@dataclass(frozen=True)
class Configured:
    """The first conftests are loaded."""

    root: str


@dataclass(frozen=True)
class Uncollected:
    """A scope that failed or was skipped, with pytest's text for it."""

    case: Case
    text: str
    #: The process cannot be trusted with anything else.
    fatal: bool = False


@dataclass(frozen=True)
class Selected:
    cases: tuple[Planned, ...] = ()
    deselected: tuple[Planned, ...] = ()


@dataclass(frozen=True)
class Collected:
    #: The signature of each item by its id, or None unless items are built on demand.
    ids: Mapping[str, int | None]


class Capturing:
    """Followed by the descriptor of the file in which pytest captures stderr."""


class Started:
    """The child is alive and has received the case."""


@dataclass(frozen=True)
class Entered:
    phase: Phase


@dataclass(frozen=True)
class StageResult:
    """The outcome of one stage of the case."""

    case: Case


@dataclass(frozen=True)
class SubtestResult:
    """The outcome of a subtest, with its description for an id."""

    case: Case


class SettingUp:
    """A try at the case begins. A plugin such as pytest-rerunfailures may make several."""


@dataclass(frozen=True)
class SessionFailed:
    """Something other than a case's outcome would make plain pytest exit with an error."""

    cause: str


@dataclass(frozen=True)
class Attached:
    """A check has added evidence to the case."""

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


class Finished:
    """The case and its teardown are over."""


def plain(value: Any) -> Any:
    """Copy into built-in types, so that unpickling imports none of the user's code."""
    if value is None or type(value) in (bool, int, float, str, bytes):
        return value
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    return str(value)
