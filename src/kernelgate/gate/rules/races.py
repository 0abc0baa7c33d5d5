"""Finds the cases that passed although the candidate brings a known race to them.

A race can pass by chance, so such a pass is no evidence.
"""

from collections.abc import Iterator

from kernelgate.gate.change import Change
from kernelgate.gate.finding import Finding, FindingKind, Sides
from kernelgate.records.outcomes import Outcome

TOPIC = "race"
BY_CHANCE = FindingKind(TOPIC, "a new race may have passed by chance", Change.LOST_EVIDENCE)


def findings(sides: Sides) -> Iterator[Finding]:
    old, new = sides.baseline.run.toolchain, sides.candidate.run.toolchain
    for issue in sides.issues:
        if issue.race and issue.applies_to(new) and not issue.applies_to(old):
            for case in sides.candidate.cases:
                if case.outcome is Outcome.PASSED and issue.names(case.id):
                    yield Finding(case.id, BY_CHANCE, "", f"{issue.title} ({issue.id}).")
