"""Times cases again, in runs of their own, for the gate and for bisect."""

import sys
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgate.envs.run import run_and_read
from kernelgate.envs.selection import Selection
from kernelgate.envs.session import only
from kernelgate.envs.settings import Settings
from kernelgate.envs.spec import Spec
from kernelgate.gate import Comparison
from kernelgate.gate.finding import TimingRound
from kernelgate.records import Record


@dataclass(frozen=True)
class Retimer:
    """Times cases of one side, whose env is already built."""

    spec: Spec
    selection: Selection
    settings: Settings

    def run(self, cases: Collection[str]) -> Record:
        print(f"{self.spec.label}: timing {len(cases)} of its cases again", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            selection = Selection([only(cases, folder), *self.selection.args])
            path = Path(folder, f"{self.spec.file_name}.jsonl")
            settings = replace(self.settings, recreate=False)
            return run_and_read(self.spec, selection, settings, path)[0]

    def refresh(self, record: Record, cases: Collection[str]) -> Record:
        """The record with new times for these cases. A case that gives none loses its old time."""
        fresh = self.run(cases).results
        renewed = {
            each: replace(record.results[each], timing=fresh[each].timing if each in fresh else ())
            for each in cases
        }
        return replace(record, results={**record.results, **renewed})


def timed_on_both(old: Record, new: Record) -> set[str]:
    first, second = ({case.id for case in record.cases if case.timing} for record in (old, new))
    return first & second


def compare_in_rounds(
    compare: Callable[[list[TimingRound]], Comparison],
    baseline: Retimer,
    candidate: Retimer,
    cases: Collection[str] = (),
) -> Comparison:
    """Time the sides alternately until every slowdown is decided, starting with any `cases`."""
    rounds: list[TimingRound] = []
    comparison = compare(rounds)
    cases = cases or comparison.to_time_again
    while cases:
        rounds.append(TimingRound(frozenset(cases), baseline.run(cases), candidate.run(cases)))
        comparison = compare(rounds)
        cases = comparison.to_time_again & rounds[-1].cases
    return comparison
