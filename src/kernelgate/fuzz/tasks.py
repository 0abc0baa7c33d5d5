"""The two kinds of work that a campaign gives to its workers, and their replies."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kernelgate.fuzz.program import Program
from kernelgate.fuzz.reduce import Reduction
from kernelgate.fuzz.results import Result


@dataclass(frozen=True)
class Job:
    """Programs that are compiled together, and then launched in turn."""

    #: By its number, a program. None stands for the program whose seed is that number.
    programs: Mapping[int, Program | None]
    #: The seed of the failure that these programs are edits of. None in the search.
    owner: int | None = None
    #: The triggers that seeds steer round.
    avoided: Sequence[str] = ()
    #: False where only the compile is of interest.
    launches: bool = True
    #: Whether the job needs a process that has run nothing before.
    fresh: bool = False
    #: The `time.monotonic` after which the programs that are not begun end as `not-run`.
    until: float = math.inf


@dataclass(frozen=True)
class Answer:
    """The reply for each program of a job."""

    number: int
    result: Result
    #: The language's names that the program uses.
    names: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Step:
    """Advances a reduction, which takes too long for the process that feeds the workers.

    The reply is the advanced reduction.
    """

    owner: int
    reduction: Reduction
    results: Sequence[Result]
    avoided: Sequence[str]


Task = Job | Step
Reply = Answer | Reduction
