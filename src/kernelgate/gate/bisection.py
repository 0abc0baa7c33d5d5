"""The search for the first release in which a regression shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from kernelgate.gate.change import Change
from kernelgate.gate.verdict import compare
from kernelgate.outcomes import Outcome
from kernelgate.records import ROOT, Record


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
    """By the cases that regressed between the two ends. Only evidence for all of them is good."""
    regressed = {each.id for each in compare(good, bad).having(Change.REGRESSION)}
    if other.broken:
        # It is the regression itself only where the bad end breaks at the same stage.
        alike = bad.broken and bool(bad.run.toolchain) == bool(other.run.toolchain)
        return Finding.BAD if alike else Finding.UNUSABLE
    watched = [each for each in compare(good, other).differences if each.id in regressed]
    failing = [each.candidate for each in watched if each.change is Change.REGRESSION]
    if any(case and case.outcome is not Outcome.FLAKY for case in failing):
        return Finding.BAD
    missing = regressed - {ROOT} - {each.id for each in watched if each.candidate}
    lost = any(each.change is Change.LOST_EVIDENCE for each in watched)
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
