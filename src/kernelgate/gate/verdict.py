"""From the changes of all cases to one verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from kernelgate.gate.change import Change, classify
from kernelgate.outcomes import BUILT, Outcome, Require
from kernelgate.records.model import ROOT, Case, Record, enclosing


class Verdict(IntEnum):
    """The values are the exit codes of `kernelgate gate`."""

    UPGRADE = 0
    HOLD = 1
    UNKNOWN = 3


@dataclass(frozen=True)
class Difference:
    id: str
    baseline: Case | None
    candidate: Case | None
    change: Change


@dataclass(frozen=True)
class Comparison:
    baseline: Record
    candidate: Record
    differences: tuple[Difference, ...]
    #: Why the evidence is too weak for UPGRADE.
    doubts: tuple[str, ...]

    def having(self, change: Change) -> list[Difference]:
        return [difference for difference in self.differences if difference.change is change]

    @property
    def verdict(self) -> Verdict:
        if self.having(Change.REGRESSION):
            return Verdict.HOLD
        if self.doubts or self.having(Change.LOST_EVIDENCE):
            return Verdict.UNKNOWN
        return Verdict.UPGRADE


def compare(baseline: Record, candidate: Record, require: Require = Require.RUN) -> Comparison:
    differences = []
    for case_id in _case_ids(baseline, candidate):
        old, new = _result(baseline, case_id), _result(candidate, case_id)
        change = classify(old.outcome if old else None, new.outcome if new else None)
        differences.append(Difference(case_id, old, new, change))
    if candidate.broken and baseline.results and ROOT not in baseline.results:
        differences.insert(0, Difference(ROOT, None, candidate.broken, Change.REGRESSION))
    doubts = tuple(_doubts(baseline, candidate, require))
    return Comparison(baseline, candidate, tuple(differences), doubts)


def _case_ids(baseline: Record, candidate: Record) -> list[str]:
    """A scope stands for its cases where either side knows them, and for itself otherwise."""
    ids = dict.fromkeys(case.id for case in baseline.cases + candidate.cases)
    scopes = {scope for case_id in ids for scope in enclosing(case_id)}
    return [case_id for case_id in ids if case_id not in scopes]


def _result(record: Record, case_id: str) -> Case | None:
    if not record.results:  # The run ended before it had a plan.
        return Case(case_id, Outcome.NOT_RUN)
    case = record.find(case_id)
    return None if case and case.mutant else case


def _doubts(baseline: Record, candidate: Record, require: Require) -> Iterator[str]:
    old, new = baseline.run, candidate.run
    for side, record in (("baseline", baseline), ("candidate", candidate)):
        if record.cut_off:
            yield f"the {side}'s record is cut off"
    if old.target and new.target and old.target != new.target:
        yield f"the baseline was built for {old.target} and the candidate for {new.target}"
    elif require is Require.COMPILE:
        if not any(c.outcome in (Outcome.COMPILED, Outcome.PASSED) for c in candidate.cases):
            yield "no case compiled or passed on the candidate"
    elif not old.arch or not new.arch:
        side = "the candidate" if old.arch else "the baseline" if new.arch else "either side"
        yield f"there was no GPU for {side}; `--require compile` gates on builds alone"
    elif old.arch != new.arch:
        yield f"the baseline ran on {old.arch} and the candidate on {new.arch}"
    else:
        for side, record in (("baseline", baseline), ("candidate", candidate)):
            if unrun := sum(case.outcome in BUILT for case in record.on_gpu):
                yield f"the {side} built {unrun} of its cases for {new.arch} and did not run them"
        if not candidate.passed_on_gpu:
            yield f"no case passed on the candidate's {new.arch}"
