"""What a pair of outcomes means for an upgrade."""

from enum import StrEnum

from kernelgate.outcomes import EVIDENCE, FAILURES, NO_ANSWER, SEVERE, Outcome


class Change(StrEnum):
    REGRESSION = "regression"
    LOST_EVIDENCE = "lost evidence"
    FIXED = "fixed"
    IMPROVEMENT = "improvement"
    #: A difference that neither holds nor favours the upgrade.
    OTHER = "other"
    UNCHANGED = "unchanged"


class Kind(StrEnum):
    """What can get worse while the outcome stays good, as a waiver's `outcome` calls it."""

    CODE = "code"
    SPEED = "slower"


#: The changes that keep the verdict from being UPGRADE.
BLOCKING = frozenset({Change.REGRESSION, Change.LOST_EVIDENCE})


def classify(baseline: Outcome | None, candidate: Outcome | None, waived: bool = False) -> Change:
    """None stands for a case that is absent from that side's record."""
    if baseline in NO_ANSWER or candidate in NO_ANSWER:
        return Change.LOST_EVIDENCE  # A waiver accepts an answer, and here there is none.
    change = _between_answers(baseline, candidate)
    return Change.OTHER if waived and change in BLOCKING else change


def _between_answers(baseline: Outcome | None, candidate: Outcome | None) -> Change:
    if baseline is candidate:
        return Change.UNCHANGED
    if baseline in EVIDENCE:
        if candidate in FAILURES or candidate in (Outcome.FLAKY, Outcome.UNSUPPORTED):
            return Change.REGRESSION
        if candidate in EVIDENCE and EVIDENCE[candidate] > EVIDENCE[baseline]:
            return Change.OTHER
        return Change.LOST_EVIDENCE
    if baseline in FAILURES and candidate in EVIDENCE:
        return Change.FIXED
    if baseline in SEVERE:
        refused = candidate in (Outcome.COMPILE_ERROR, Outcome.UNSUPPORTED)
        return Change.IMPROVEMENT if refused else Change.OTHER
    return Change.REGRESSION if candidate in SEVERE else Change.OTHER
