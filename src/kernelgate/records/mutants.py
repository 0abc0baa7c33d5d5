"""Judges whether a mutant's planted bug was caught."""

from enum import StrEnum

from kernelgate.records.model import Case, Record
from kernelgate.records.outcomes import BUILT, EVIDENCE, NO_ANSWER, Outcome

#: A mutant with one of these outcomes was never put to the test.
UNTRIED = BUILT | NO_ANSWER | {Outcome.SKIPPED, Outcome.UNSUPPORTED}


class Catch(StrEnum):
    CAUGHT = "caught"
    MISSED = "not caught"
    UNJUDGED = "not judged"


def judge(mutant: Case, record: Record) -> Catch:
    """A mutant counts only where its unmutated twin passes."""
    assert mutant.mutant
    twin = record.find(mutant.mutant.twin)
    if twin is None or twin.outcome not in EVIDENCE or mutant.outcome in UNTRIED:
        return Catch.UNJUDGED
    if mutant.outcome is not mutant.mutant.expects:
        return Catch.MISSED
    return Catch.CAUGHT if twin.outcome is Outcome.PASSED else Catch.UNJUDGED
