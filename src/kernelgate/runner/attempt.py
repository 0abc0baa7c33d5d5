"""One try at a case, and what two tries add up to."""

from dataclasses import dataclass, field, replace
from typing import Any

from kernelgate.outcomes import FAILURES, RED, SEVERE, Outcome
from kernelgate.records import Case
from kernelgate.runner.messages import Warned


@dataclass
class Attempt:
    case: Case
    #: pytest's reports of the stages that ended, serialised.
    reports: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[Warned] = field(default_factory=list)

    def found(self, case: Case) -> None:
        """The first failure stands: what follows it is most likely its consequence."""
        if self.case.outcome is Outcome.NOT_RUN or self.case.outcome not in RED:
            self.case = replace(case, id=self.case.id)


def settle(first: Attempt, rerun: Attempt) -> Attempt:
    """The result of a case whose first attempt was red."""
    before, after = first.case, rerun.case
    if before.outcome not in FAILURES:
        return rerun  # The machine's fault is no flakiness of the toolchain's.
    if after.outcome not in RED:
        return replace(first, case=flaky(before, after.outcome))
    if after.outcome is before.outcome:
        return rerun
    # Two different failures are still a real one. The graver decides.
    graver = after.outcome in SEVERE or (after.outcome in FAILURES and before.outcome not in SEVERE)
    kept, other = (rerun, before) if graver else (first, after)
    note = f"\nThe other of two attempts ended as {other.outcome}: {other.headline}"
    return replace(kept, case=replace(kept.case, message=kept.case.message + note))


def flaky(first: Case, then: Outcome) -> Case:
    message = f"{first.outcome}, then {then} in a fresh process: {first.message}"
    return replace(first, outcome=Outcome.FLAKY, message=message)
