"""The line that lists what a run set out to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kernelgate.outcomes import Outcome
from kernelgate.records.model import Case, Mutant


@dataclass(frozen=True)
class PlanLine:
    cases: tuple[str, ...]
    mutants: Mapping[str, Mutant] = field(default_factory=dict)
    #: The shard of each of `cases`, or 0 for a scope, which every shard reports.
    shards: tuple[int, ...] = ()

    def not_run(self) -> dict[str, Case]:
        """The results as they stand before any case has finished."""
        shards = dict(zip(self.cases, self.shards, strict=False))
        return {
            id: Case(id, Outcome.NOT_RUN, mutant=self.mutants.get(id), shard=shards.get(id) or None)
            for id in self.cases
        }
