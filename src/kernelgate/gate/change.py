"""Classifies a case's pair of outcomes, the baseline's and the candidate's."""

from enum import StrEnum

from kernelgate.records.outcomes import ERRORS, EVIDENCE, FAILURES, NO_ANSWER, SEVERE, Outcome


class Change(StrEnum):
    REGRESSION = "regression"
    LOST_EVIDENCE = "lost evidence"
    FIXED = "fixed"
    IMPROVEMENT = "improvement"
    #: A difference that neither holds nor favours the upgrade.
    OTHER = "other"
    UNCHANGED = "unchanged"


#: The changes that keep the verdict from being UPGRADE.
BLOCKING = frozenset({Change.REGRESSION, Change.LOST_EVIDENCE})


def classify(baseline: Outcome | None, candidate: Outcome | None) -> Change:
    """The change from one outcome to the other. None means that a side lacks the case."""
    if baseline in NO_ANSWER or candidate in NO_ANSWER:
        return Change.LOST_EVIDENCE
    if baseline is candidate:
        return Change.UNCHANGED
    if baseline is Outcome.FLAKY:  # One of two attempts was good, though maybe only as a build.
        good = candidate in (Outcome.PASSED, Outcome.COMPILED)
        return Change.OTHER if good else classify(Outcome.PASSED, candidate)
    if baseline in EVIDENCE:
        if candidate in FAILURES or candidate in (Outcome.FLAKY, Outcome.UNSUPPORTED):
            return Change.REGRESSION
        if candidate in EVIDENCE and EVIDENCE[candidate] > EVIDENCE[baseline]:
            return Change.OTHER
        return Change.LOST_EVIDENCE
    if baseline in FAILURES and candidate in EVIDENCE:
        return Change.FIXED
    if candidate in SEVERE:
        return Change.REGRESSION
    if baseline in SEVERE:
        if candidate in (Outcome.COMPILE_ERROR, Outcome.UNSUPPORTED):
            return Change.IMPROVEMENT
        return Change.LOST_EVIDENCE if candidate in ERRORS else Change.OTHER
    # The baseline never got as far as this failure, so the failure may be new.
    return Change.LOST_EVIDENCE if candidate in {*ERRORS, Outcome.FLAKY} else Change.OTHER
