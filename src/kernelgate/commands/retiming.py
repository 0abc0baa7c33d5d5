"""Times cases again, in runs of their own, for the gate and for bisect."""

import json
import sys
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgate.case.options import ONLY
from kernelgate.commands.running import run_and_read
from kernelgate.envs.run import Settings, file_name
from kernelgate.envs.selection import Selection
from kernelgate.envs.spec import Spec
from kernelgate.gate import Comparison
from kernelgate.gate.finding import TimingRound
from kernelgate.records import Record


@dataclass(frozen=True)
class Retimer:
    """One side, whose env is built."""

    spec: Spec
    selection: Selection
    settings: Settings

    def run(self, cases: Collection[str]) -> Record:
        print(f"{self.spec.label}: timing {len(cases)} of its cases again", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            listed = Path(folder, "cases.json")
            listed.write_text(json.dumps(sorted(cases)))
            selection = Selection([f"{ONLY}={listed}", *self.selection.args])
            path = Path(folder, f"{file_name(self.spec.label)}.jsonl")
            settings = replace(self.settings, recreate=False)
            return run_and_read(self.spec, selection, settings, path, remember=False)[0]

    def refresh(self, record: Record, cases: Collection[str]) -> Record:
        """The record, with today's times for these cases. One that gives none is left with none."""
        fresh = self.run(cases).results
        renewed = {
            each: replace(record.results[each], timing=fresh[each].timing if each in fresh else ())
            for each in cases
        }
        return replace(record, results={**record.results, **renewed})


def timed_on_both(old: Record, new: Record) -> set[str]:
    first, second = ({case.id for case in record.cases if case.timing} for record in (old, new))
    return first & second


def settle(
    compare: Callable[[list[TimingRound]], Comparison],
    baseline: Retimer,
    candidate: Retimer,
    cases: Collection[str] = (),
) -> Comparison:
    """Time both sides in turn, until no slowdown is in doubt. `cases` stand in for the suspects."""
    rounds: list[TimingRound] = []
    comparison = compare(rounds)
    cases = cases or comparison.to_time_again
    while cases:
        rounds.append(TimingRound(frozenset(cases), baseline.run(cases), candidate.run(cases)))
        comparison = compare(rounds)
        cases = comparison.to_time_again & rounds[-1].cases
    return comparison
