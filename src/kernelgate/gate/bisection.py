"""The search for the first release in which a regression shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from kernelgate.gate import kernels
from kernelgate.gate.change import Change, Kind
from kernelgate.gate.observation import Policy, Reading
from kernelgate.gate.verdict import Comparison, compare
from kernelgate.outcomes import Outcome
from kernelgate.records import ROOT, Record

#: Neither times nor generated code count.
OUTCOMES = Policy(slowdown=None, code=False)


class Finding(StrEnum):
    GOOD = "good"
    BAD = "bad"
    #: Nobody can use it, so it is stepped over.
    UNUSABLE = "does not install or import"
    #: It may be either, so it is stepped over and stays a suspect.
    NO_ANSWER = "no answer"


@dataclass(frozen=True)
class Boundary:
    """Positions in the list of releases."""

    good: int
    bad: int
    #: What became of each release between them.
    between: tuple[tuple[int, Finding], ...]


def judge(good: Record, bad: Record, other: Record) -> Finding:
    """By the outcomes that regressed between the two ends."""
    ends, step = (compare(good, each, policy=OUTCOMES) for each in (bad, other))
    return judge_step(ends, step)


def judge_step(ends: Comparison, step: Comparison, kind: Kind | None = None) -> Finding:
    """`step` is from the good end to another release. Only evidence for every case is good.

    With a `kind`, it is that which regressed between the ends, and no outcome.
    """
    regressed = {each.id for each in ends.having(Change.REGRESSION)}
    bad, other = ends.candidate, step.candidate
    if other.broken:
        # It is the regression itself only where the bad end breaks at the same stage.
        alike = bad.broken and bool(bad.run.toolchain) == bool(other.run.toolchain)
        return Finding.BAD if alike else Finding.UNUSABLE
    watched = [each for each in step.differences if each.id in regressed]
    failing = [each.candidate for each in watched if each.change is Change.REGRESSION]
    seen = [found for each in watched for found in each.findings if found.kind is kind]
    if any(found.change is Change.REGRESSION for found in seen):
        return Finding.BAD
    if not kind and any(case and case.outcome is not Outcome.FLAKY for case in failing):
        return Finding.BAD
    missing = regressed - {ROOT} - {each.id for each in watched if each.candidate}
    lost = any(each.change is Change.LOST_EVIDENCE for each in watched)
    lost |= any(found.reading is Reading.UNCOMPARED for found in seen)
    lost |= any(kernels.doubts(step.baseline, other, step.require, needed=False))
    return Finding.NO_ANSWER if failing or missing or lost or other.cut_off else Finding.GOOD


def search(releases: Sequence[object], probe: Callable[[int], Finding]) -> Boundary:
    """The first release is known to be good, and the last to be bad."""
    good, bad = 0, len(releases) - 1
    stepped_over: dict[int, Finding] = {}
    while open_ := [each for each in range(good + 1, bad) if each not in stepped_over]:
        middle = open_[len(open_) // 2]
        match finding := probe(middle):
            case Finding.GOOD:
                good = middle
            case Finding.BAD:
                bad = middle
            case _:
                stepped_over[middle] = finding
    return Boundary(good, bad, tuple((each, stepped_over[each]) for each in range(good + 1, bad)))
