"""The result of running a case once, and the rule that combines it with that of a rerun."""

from dataclasses import dataclass, field, replace
from typing import Any

from kernelgate.case.evidence import Evidence
from kernelgate.records import Case
from kernelgate.records.outcomes import BUILT, FAILURES, RED, SEVERE, Outcome
from kernelgate.runner.isolation import messages
from kernelgate.runner.isolation.masking import Numbering


@dataclass
class Attempt:
    case: Case
    #: pytest's reports of the stages that ended, serialised.
    reports: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[messages.Warned] = field(default_factory=list)
    subtests: list[Case] = field(default_factory=list)
    #: A failure that a plugin of the user's tried again, within this attempt.
    retried: Case | None = None
    _evidence: Evidence = field(default_factory=Evidence)
    _numbering: Numbering = field(default_factory=Numbering)

    def update(self, message: object) -> None:
        match message:
            case messages.StageResult(case):
                self.add_result(case)
            case messages.SubtestResult(case):
                self._add_subtest(case)
            case messages.SettingUp():
                self._begin_try()
            case messages.Attached(fields):
                self._evidence.update(fields)
            case messages.Reported(data):
                self.reports.append(data)
            case messages.Warned():
                self.warnings.append(message)

    def add_result(self, case: Case) -> None:
        """Keep the first failure, since later ones are most likely its consequence."""
        if self.case.outcome is not Outcome.NOT_RUN and self.case.outcome in RED:
            return
        # pytest passes a test whose subtests were only built.
        if not (case.outcome is Outcome.PASSED and self.case.outcome in BUILT):
            self.case = replace(case, id=self.case.id)

    def _add_subtest(self, case: Case) -> None:
        """`case.id` is the subtest's description. A test is red if one of its subtests is."""
        name, test = self._numbering.unique(f"[{case.id}]"), self.case.id
        self.subtests.append(replace(case, id=f"{test} {name}", subtest_of=test))
        if case.outcome in RED | BUILT:
            self.add_result(replace(case, message=f"subtest {name}: {case.message}", xfail=False))

    def _begin_try(self) -> None:
        """Forget an earlier try, unless pytest has counted its failure."""
        own = [report for report in self.reports if "_subtest.context" not in report]
        if self.case.outcome is Outcome.NOT_RUN or any(r["outcome"] == "failed" for r in own):
            return
        if self.case.outcome in RED:
            self.retried = self.retried or self.case
        self.case, self.reports = Case(self.case.id, Outcome.NOT_RUN), own
        self.subtests, self._numbering = [], Numbering()

    def finish(self, seconds: dict[str, float]) -> None:
        self.case = replace(self.case, seconds=seconds, **self._evidence)
        if self.retried and self.case.outcome is Outcome.PASSED:
            message = f"passed on a retry, after {self.retried.outcome}: {self.retried.message}"
            self.case = replace(self.case, message=message)


def combine(first: Attempt, rerun: Attempt) -> Attempt:
    """The result of a case whose first attempt was red."""
    if first.case.outcome not in FAILURES:
        return rerun  # A machine error does not make the toolchain flaky.
    case, rerun_decides = _combine_cases(first.case, rerun.case)
    subtests = {subtest.id: subtest for subtest in first.subtests}
    for after in rerun.subtests:
        before = subtests.get(after.id)
        subtests[after.id] = _combine_cases(before, after)[0] if before else after
    return replace(rerun if rerun_decides else first, case=case, subtests=list(subtests.values()))


def _combine_cases(before: Case, after: Case) -> tuple[Case, bool]:
    """Return one result for two attempts, and whether it is based on the second."""
    if after.outcome is before.outcome:
        return after, True
    if before.outcome not in FAILURES:  # Only a subtest is run again after it has passed.
        newly_fails = after.outcome in FAILURES and before.outcome not in RED
        message = f"{before.outcome}, then {after.outcome} in a fresh process: {after.message}"
        as_flaky = replace(after, outcome=Outcome.FLAKY, message=message)
        return as_flaky if newly_fails else after, True
    if after.outcome not in RED:
        return flaky(before, after.outcome), False
    # Two different failures are not flakiness. The more severe one decides.
    is_worse = after.outcome in (SEVERE if before.outcome in SEVERE else FAILURES)
    kept, other = (after, before) if is_worse else (before, after)
    note = f"\nThe other of two attempts ended as {other.outcome}: {other.headline}"
    return replace(kept, message=kept.message + note), is_worse


def flaky(first: Case, then: Outcome) -> Case:
    message = f"{first.outcome}, then {then} in a fresh process: {first.message}"
    return replace(first, outcome=Outcome.FLAKY, message=message)
