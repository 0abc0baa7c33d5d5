"""Counts of outcomes, as they are shown everywhere."""

from collections import Counter
from collections.abc import Iterable

from kernelgate.outcomes import Outcome
from kernelgate.records.model import Case


def tally(cases: Iterable[Case]) -> list[str]:
    """Such as `["80 passed", "3 compiled, not run", "1 hang"]`."""
    counts = Counter(case.outcome for case in cases)
    return [f"{counts[outcome]} {outcome.label}" for outcome in Outcome if counts[outcome]]
