"""The line that lists what a run set out to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kernelgate.outcomes import Outcome
from kernelgate.records.model import Case, Mutant


@dataclass(frozen=True)
class PlanLine:
    cases: tuple[str, ...]
    mutants: Mapping[str, Mutant] = field(default_factory=dict)

    def not_run(self) -> dict[str, Case]:
        """The results as they stand before any case has finished."""
        return {id: Case(id, Outcome.NOT_RUN, mutant=self.mutants.get(id)) for id in self.cases}
