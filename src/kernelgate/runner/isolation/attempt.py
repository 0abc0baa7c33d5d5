"""One try at a case, and what two tries add up to."""

from dataclasses import dataclass, field, replace
from typing import Any

from kernelgate.records import Case
from kernelgate.records.outcomes import BUILT, FAILURES, RED, SEVERE, Outcome
from kernelgate.runner.isolation.masking import Numbering
from kernelgate.runner.isolation.messages import Warned


@dataclass
class Attempt:
    case: Case
    #: pytest's reports of the stages that ended, serialised.
    reports: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[Warned] = field(default_factory=list)
    subtests: list[Case] = field(default_factory=list)
    #: A failure that a plugin of the user's tried again, within this attempt.
    retried: Case | None = None
    _numbering: Numbering = field(default_factory=Numbering)

    def found(self, case: Case) -> None:
        """The first failure stands: what follows it is most likely its consequence."""
        if self.case.outcome is not Outcome.NOT_RUN and self.case.outcome in RED:
            return
        # A test passes in pytest's eyes when its subtests were only built.
        if not (case.outcome is Outcome.PASSED and self.case.outcome in BUILT):
            self.case = replace(case, id=self.case.id)

    def found_subtest(self, case: Case) -> None:
        """`case.id` is the subtest's description. A test is red if one of its subtests is."""
        name, test = self._numbering.unique(f"[{case.id}]"), self.case.id
        self.subtests.append(replace(case, id=f"{test} {name}", subtest_of=test))
        if case.outcome in RED | BUILT:
            self.found(replace(case, message=f"subtest {name}: {case.message}", xfail=False))

    def begin_try(self) -> None:
        """Forget an earlier try, unless pytest has counted its failure."""
        own = [report for report in self.reports if "_subtest.context" not in report]
        if self.case.outcome is Outcome.NOT_RUN or any(r["outcome"] == "failed" for r in own):
            return
        if self.case.outcome in RED:
            self.retried = self.retried or self.case
        self.case, self.reports = Case(self.case.id, Outcome.NOT_RUN), own
        self.subtests, self._numbering = [], Numbering()

    def note_retry(self) -> None:
        if self.retried and self.case.outcome is Outcome.PASSED:
            message = f"passed on a retry, after {self.retried.outcome}: {self.retried.message}"
            self.case = replace(self.case, message=message)


def settle(first: Attempt, rerun: Attempt) -> Attempt:
    """The result of a case whose first attempt was red."""
    if first.case.outcome not in FAILURES:
        return rerun  # The machine's fault is no flakiness of the toolchain's.
    case, rerun_decides = _combine(first.case, rerun.case)
    subtests = {subtest.id: subtest for subtest in first.subtests}
    for after in rerun.subtests:
        before = subtests.get(after.id)
        subtests[after.id] = _combine(before, after)[0] if before else after
    return replace(rerun if rerun_decides else first, case=case, subtests=list(subtests.values()))


def _combine(before: Case, after: Case) -> tuple[Case, bool]:
    """One result for two attempts, and whether it is based on the second."""
    if after.outcome is before.outcome:
        return after, True
    if before.outcome not in FAILURES:  # Only a subtest is run again after it has passed.
        newly_fails = after.outcome in FAILURES and before.outcome not in RED
        message = f"{before.outcome}, then {after.outcome} in a fresh process: {after.message}"
        return replace(
            after, outcome=Outcome.FLAKY, message=message
        ) if newly_fails else after, True
    if after.outcome not in RED:
        return flaky(before, after.outcome), False
    # Two different failures are still a real one. The graver decides.
    graver = after.outcome in SEVERE or (after.outcome in FAILURES and before.outcome not in SEVERE)
    kept, other = (after, before) if graver else (before, after)
    note = f"\nThe other of two attempts ended as {other.outcome}: {other.headline}"
    return replace(kept, message=kept.message + note), graver


def flaky(first: Case, then: Outcome) -> Case:
    message = f"{first.outcome}, then {then} in a fresh process: {first.message}"
    return replace(first, outcome=Outcome.FLAKY, message=message)
