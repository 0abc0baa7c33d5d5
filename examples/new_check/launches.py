"""Holds an upgrade that doubles a case's launches. This file goes in kernelgate/gate/rules/."""

from collections.abc import Iterator

from kernelgate.gate.change import Change
from kernelgate.gate.finding import Finding, FindingKind, Sides
from kernelgate.records import Case

TOPIC = "launches"  # A waiver names it as its `outcome`.
DOUBLED = FindingKind(TOPIC, "more launches", Change.REGRESSION)


def findings(sides: Sides) -> Iterator[Finding]:
    for case in sides.candidate.cases:
        old, new = _count(sides.baseline.results.get(case.id)), _count(case)
        if old and new >= 2 * old:
            yield Finding(case.id, DOUBLED, "", f"Launches went from {old} to {new}.")


def _count(case: Case | None) -> int:
    return case.extra.get("launches", 0) if case and case.extra else 0
