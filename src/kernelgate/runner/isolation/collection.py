"""Follows a child through its imports, and keeps what it has collected."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pytest

from kernelgate.case.deadlines import Clock
from kernelgate.records import ROOT, Case
from kernelgate.records.model import enclosing
from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.runner.isolation import messages
from kernelgate.runner.isolation.messages import Planned, Uncollected
from kernelgate.runner.isolation.process import Child, Died


class FatalScope(Exception):
    """Importing a module or a conftest killed the child, or left it unusable."""

    def __init__(self, scope: Uncollected) -> None:
        self.scope = scope


@dataclass
class Collection:
    #: The child builds each item only when it is asked for.
    on_demand: bool = False
    uncollected: dict[str, Uncollected] = field(default_factory=dict)
    #: The signature of each item by its id, or None unless items are built on demand.
    ids: dict[str, int | None] = field(default_factory=dict)
    #: Empty unless the child was asked for the plan.
    selected: messages.Selected = field(default_factory=messages.Selected)
    warnings: list[messages.Warned] = field(default_factory=list)

    def follow(self, child: Child, deadlines: Mapping[str, float], first: float = 0) -> object:
        """Receive until the child waits for a request, and return its last message.

        Each import has its own deadline. `first` replaces it for the time before the first import.
        """
        scope, clock = ROOT, Clock({Phase.IMPORT: first} if first else deadlines, Phase.IMPORT)
        while True:
            try:
                message = child.receive(clock)
            except Died as death:
                case = replace(death.case, id=scope, scope=True)
                raise FatalScope(Uncollected(case, case.message)) from None
            match message:
                case messages.Importing(scope):
                    clock = Clock(deadlines, Phase.IMPORT)
                case messages.UsageError(text) if self.on_demand:
                    raise FatalScope(Uncollected(Case(ROOT, Outcome.ERROR), text))
                case messages.UsageError(text):
                    raise pytest.UsageError(text)
                case Uncollected(fatal=True):
                    raise FatalScope(message)
                case Uncollected(case):
                    self.uncollected[case.id] = message
                case messages.Warned():
                    self.warnings.append(message)
                case messages.Selected():
                    self.selected = message
                case messages.Collected(ids):
                    self.ids.update(ids)
                    return message
                case _:
                    return message

    def is_as_planned(self, case: Planned) -> bool:
        """False if the item that was built on demand is missing, or differs from the plan's."""
        if not self.on_demand:
            return True
        if case.nodeid not in self.ids:
            return any(scope in self.uncollected for scope in enclosing(case.nodeid))
        return self.ids[case.nodeid] == case.signature

    def why_missing(self, nodeid: str) -> Case:
        for scope in filter(None, map(self.uncollected.get, enclosing(nodeid))):
            if scope.case.outcome is not Outcome.FLAKY:
                return replace(scope.case, scope=False)
        message = "a new process did not collect this case: ids must be the same in every process"
        return Case(nodeid, Outcome.ERROR, message=message)
