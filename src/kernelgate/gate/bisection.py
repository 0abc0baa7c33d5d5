"""The search for the first release in which a regression shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from kernelgate.gate.change import Change
from kernelgate.gate.doubts import unpinned
from kernelgate.gate.verdict import Comparison
from kernelgate.records import ROOT
from kernelgate.records.outcomes import Outcome


class BisectResult(StrEnum):
    GOOD = "good"
    BAD = "bad"
    #: The release is stepped over, since nobody can use it.
    UNUSABLE = "does not install or import"
    #: The release is stepped over, and may still be the first bad one.
    NO_ANSWER = "no answer"


@dataclass(frozen=True)
class Boundary:
    """Positions in the list of releases."""

    good: int
    bad: int
    #: What became of each release between them.
    between: tuple[tuple[int, BisectResult], ...]


def judge_step(ends: Comparison, step: Comparison, topic: str | None = None) -> BisectResult:
    """`step` is from the good end to another release. Only evidence for every case is good.

    With a `topic`, the findings of that rule are what regressed between the ends, not outcomes.
    """
    regressed = {each.id for each in ends.having(Change.REGRESSION)}
    bad, other = ends.candidate, step.candidate
    if other.broken:
        # It is the regression itself only where the bad end breaks at the same stage.
        alike = bad.broken and bool(bad.run.toolchain) == bool(other.run.toolchain)
        return BisectResult.BAD if alike else BisectResult.UNUSABLE
    watched = [each for each in step.differences if each.id in regressed]
    failing = [each.candidate for each in watched if each.change is Change.REGRESSION]
    seen = [found for each in watched for found in each.findings if found.kind.topic == topic]
    if any(found.change is Change.REGRESSION for found in seen):
        return BisectResult.BAD
    if not topic and any(case and case.outcome is not Outcome.FLAKY for case in failing):
        return BisectResult.BAD
    missing = regressed - {ROOT} - {each.id for each in watched if each.candidate}
    lost = any(each.change is Change.LOST_EVIDENCE for each in watched)
    lost |= any(found.kind.note for found in seen)
    lost |= any(unpinned(step.baseline, other))
    return (
        BisectResult.NO_ANSWER if failing or missing or lost or other.cut_off else BisectResult.GOOD
    )


def search(releases: Sequence[object], probe: Callable[[int], BisectResult]) -> Boundary:
    """The first release is known to be good, and the last to be bad."""
    good, bad = 0, len(releases) - 1
    stepped_over: dict[int, BisectResult] = {}
    while open_ := [each for each in range(good + 1, bad) if each not in stepped_over]:
        middle = open_[len(open_) // 2]
        match result := probe(middle):
            case BisectResult.GOOD:
                good = middle
            case BisectResult.BAD:
                bad = middle
            case _:
                stepped_over[middle] = result
    return Boundary(good, bad, tuple((each, stepped_over[each]) for each in range(good + 1, bad)))
