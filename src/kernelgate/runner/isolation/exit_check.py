"""Finds the failures of a child that belong to no case, such as a segfault at exit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from kernelgate.records import Case
from kernelgate.records.model import SESSION
from kernelgate.records.outcomes import RED, Outcome, Phase
from kernelgate.runner.isolation.process import Child

#: After these outcomes, how a process exits says nothing about how a healthy one would.
_DAMAGING = frozenset({Outcome.FAULT, Outcome.HANG, Outcome.CRASH, Outcome.MACHINE_ERROR})


@dataclass
class ExitCheck:
    deadlines: Mapping[str, float]
    #: Gets the first such failure, as the case SESSION.
    report: Callable[[Case], None]
    #: The exit of at least one child has been checked, or the session has failed anyway.
    done: bool = False
    _failed: bool = False

    def after_case(self, child: Child, case: Case, *, is_mutant: bool) -> None:
        """Report a failure that the child has announced, and note whether the child is healthy."""
        caught_mutant = is_mutant and case.outcome in RED
        if child.failure and not caught_mutant and case.outcome is not Outcome.MACHINE_ERROR:
            self._fail(Case(SESSION, Outcome.ERROR, message=child.failure))
        if caught_mutant or case.outcome in _DAMAGING:
            child.healthy = False
        elif case.outcome not in RED:
            child.healthy = True

    def end(self, child: Child, *, last: bool = False) -> None:
        """Let the child tear down. Check its exit if it is healthy, or is the last chance to."""
        worth_checking = child.healthy or (last and not self.done)
        if self._failed or not (child.alive and worth_checking):
            child.stop(self.deadlines[Phase.LAUNCH])
            return
        self.done = True
        if death := child.exit(self.deadlines):
            self._fail(replace(death, id=SESSION))
        elif child.failure and child.healthy:  # A hook may well object to a session with no case.
            self._fail(Case(SESSION, Outcome.ERROR, message=child.failure))

    def _fail(self, case: Case) -> None:
        if not self._failed:
            self._failed = self.done = True
            self.report(case)
