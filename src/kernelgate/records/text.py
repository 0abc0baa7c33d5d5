"""Formats counts, ids and messages for people."""

from collections import Counter
from collections.abc import Iterable

from kernelgate.records.model import Case
from kernelgate.records.outcomes import Outcome


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey: anyone can write a record."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def count(number: int, noun: str) -> str:
    """Such as `1 case` or `2,000 cases`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def tally(cases: Iterable[Case]) -> list[str]:
    """Such as `["80 passed", "3 compiled, not run", "1 hang"]`."""
    counts = Counter(case.outcome for case in cases)
    return [f"{counts[outcome]} {outcome.label}" for outcome in Outcome if counts[outcome]]
