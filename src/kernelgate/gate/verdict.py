"""Compares two records case by case, and derives the verdict."""

import functools
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from enum import IntEnum

from kernelgate.gate import rules
from kernelgate.gate.change import BLOCKING, Change, classify
from kernelgate.gate.doubts import doubts
from kernelgate.gate.finding import Finding, Policy, Sides, TimingRound
from kernelgate.gate.gpu_cases import GpuCases, choose
from kernelgate.gate.machine_code import MachineCode, compare_code
from kernelgate.gate.rules import speed
from kernelgate.gate.unchecked import set_aside_own_bugs
from kernelgate.gate.waivers import Waiver, why_unused
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.model import ROOT, SESSION, Case, Record
from kernelgate.records.outcomes import EVIDENCE, FAILURES, NO_ANSWER, RED, Outcome, Require


class Verdict(IntEnum):
    """The values are the exit codes of `kernelgate gate`."""

    UPGRADE = 0
    HOLD = 1
    UNKNOWN = 3


@dataclass(frozen=True)
class Difference:
    """One case on both sides. A side is None if its record lacks the case."""

    id: str
    baseline: Case | None
    candidate: Case | None
    change: Change
    #: The waiver without which the change would be a regression or lost evidence.
    waiver: Waiver | None = None
    #: The rules' findings in this case, which `change` takes into account.
    findings: tuple[Finding, ...] = ()
    #: The change and the waiver of the two outcomes alone.
    of_outcomes: tuple[Change, Waiver | None] = (Change.UNCHANGED, None)

    def cleared(self, kernels: Set[str]) -> "Difference":
        """The difference as it stands once these kernels have run on a GPU, and passed."""
        left = tuple(
            each for each in self.findings if not (each.kernels and each.kernels <= kernels)
        )
        if left == self.findings:
            return self
        change, waiver = _overall(*self.of_outcomes, left)
        return replace(self, change=change, waiver=waiver, findings=left)

    @property
    def decisive(self) -> list[Finding]:
        """The findings that block the upgrade, or would without the waiver."""
        return [each for each in self.findings if each.blocks or (each.waiver and self.waiver)]

    @property
    def worked_before(self) -> bool:
        """Whether the baseline had the case, and it was good there or pytest excused it."""
        if not (old := self.baseline):
            return self.id in (ROOT, SESSION)  # A record lists these two only if they fail.
        return old.outcome in EVIDENCE or old.outcome is Outcome.FLAKY or old.xfail

    @property
    def is_slower(self) -> bool:
        """Whether a slowdown was measured, and blocks. Timing rounds may not have confirmed it."""
        return any(f.blocks and f.kind in (speed.SLOWER, speed.UNCONFIRMED) for f in self.findings)


@dataclass(frozen=True)
class Comparison:
    baseline: Record
    candidate: Record
    differences: tuple[Difference, ...]
    #: Why the evidence is too weak for UPGRADE.
    doubts: tuple[str, ...]
    require: Require = Require.RUN
    #: The waivers that covered nothing, each with the reason.
    idle_waivers: tuple[tuple[Waiver, str], ...] = ()
    #: Remarks for the reader. They have no effect on the verdict.
    notes: tuple[str, ...] = ()
    #: The gate without a GPU that chose the cases of these two records.
    first_stage: "Comparison | None" = None

    @property
    def all_cases(self) -> "Comparison":
        """The comparison whose records have every case."""
        return self.first_stage or self

    @property
    def is_first_stage(self) -> bool:
        """Whether neither side had a GPU, so that a second stage can follow."""
        runs = (self.baseline.run, self.candidate.run)
        return not any(run.has_gpu_for(run.target) for run in runs)

    @functools.cached_property
    def code(self) -> MachineCode:
        return compare_code(self.baseline, self.candidate)

    @functools.cached_property
    def gpu_cases(self) -> GpuCases:
        return choose(self.baseline, self.candidate, self.code, self.suspects)

    def having(self, change: Change) -> list[Difference]:
        return [difference for difference in self.differences if difference.change is change]

    @property
    def is_blocked(self) -> bool:
        """Whether any case regressed or lost evidence."""
        return any(each.change in BLOCKING for each in self.differences)

    @property
    def suspects(self) -> set[str]:
        """The digests of the kernels that block the upgrade until a GPU has run them."""
        found = (finding for each in self.differences for finding in each.findings)
        return {digest for finding in found if finding.blocks for digest in finding.kernels}

    @property
    def awaits_only_gpu(self) -> bool:
        """Whether a run on a GPU could clear all that blocks the upgrade."""
        suspects = self.suspects
        return not any(each.cleared(suspects).change in BLOCKING for each in self.differences)

    @property
    def to_time_again(self) -> set[str]:
        """The ids of the cases that need another timing round to show whether they are slower."""
        return {
            difference.id
            for difference in self.differences
            if any(each.needs_round and not each.waiver for each in difference.findings)
        }

    @property
    def verdict(self) -> Verdict:
        if self.having(Change.REGRESSION):
            return Verdict.HOLD
        if self.doubts or self.is_blocked:
            return Verdict.UNKNOWN
        return Verdict.UPGRADE


def compare(
    baseline: Record,
    candidate: Record,
    require: Require = Require.RUN,
    waivers: Sequence[Waiver] = (),
    today: date | None = None,
    *,
    policy: Policy | None = None,
    rounds: Sequence[TimingRound] = (),
    issues: Sequence[KnownIssue] = (),
) -> Comparison:
    """Judge the move from `baseline` to `candidate`.

    `today` decides which waivers have expired, and defaults to the day in UTC. Only `rounds` can
    confirm a slowdown; without them a slowdown is lost evidence.
    """
    policy = policy or Policy()
    baseline, candidate = set_aside_own_bugs(baseline, candidate)
    today = today or datetime.now(UTC).date()
    toolchain = candidate.run.toolchain
    # No waiver covers an env that does not work at all.
    in_force = [w for w in waivers if w.is_in_force(today, toolchain) and not candidate.broken]
    races = [issue for issue in issues if issue.race and issue.applies_to(toolchain)]
    findings = defaultdict(list)
    for finding in rules.findings(Sides(baseline, candidate, policy, rounds, issues)):
        waiver = finding.blocks and _covering(in_force, finding.case, finding.kind.topic)
        findings[finding.case].append(replace(finding, waiver=waiver) if waiver else finding)
    differences, used = {}, {each.waiver for found in findings.values() for each in found}
    if candidate.broken and baseline.results and ROOT not in baseline.results:
        differences[ROOT] = Difference(ROOT, None, candidate.broken, Change.REGRESSION)
    for case_id in _case_ids(baseline, candidate):
        old, new = _result(baseline, case_id), _result(candidate, case_id)
        change, waiver = _change(old, new, candidate, require), None
        if change is Change.FIXED and any(race.names(case_id) for race in races):
            change = Change.OTHER  # It may have passed by chance.
        if change in BLOCKING and NO_ANSWER.isdisjoint(map(_outcome, (old, new))):
            used.add(waiver := _covering(in_force, case_id, _outcome(new)))
        found = tuple(findings.get(case_id, ()))
        overall = _overall(change, waiver, found)
        difference = Difference(case_id, old, new, *overall, found, (change, waiver))
        differences.setdefault(case_id, difference)
    weak = tuple(doubts(baseline, candidate, require, policy.kernels))
    outcomes = {id: _outcome(each.candidate) for id, each in differences.items()} if waivers else {}
    idle = tuple((w, why_unused(w, outcomes, today, toolchain)) for w in waivers if w not in used)
    return Comparison(baseline, candidate, tuple(differences.values()), weak, require, idle)


def _covering(waivers: Sequence[Waiver], case_id: str, outcome: str | None) -> Waiver | None:
    return next((each for each in waivers if each.covers(case_id, outcome)), None)


def _overall(
    change: Change, waiver: Waiver | None, findings: Sequence[Finding]
) -> tuple[Change, Waiver | None]:
    """Combine a case's change of outcome, and the waiver for that, with its findings."""
    changes = {Change.OTHER if waiver else change, *(each.change for each in findings)}
    if changes & BLOCKING:
        return Change.REGRESSION if Change.REGRESSION in changes else Change.LOST_EVIDENCE, None
    waiver = waiver or next((each.waiver for each in findings if each.waiver), None)
    return Change.OTHER if waiver else change, waiver


def _change(old: Case | None, new: Case | None, candidate: Record, require: Require) -> Change:
    """Classify a case's two results, with the exceptions that depend on more than outcomes."""
    outcomes = _outcome(old), _outcome(new)
    change = classify(*outcomes)
    if not new:
        return change
    if require is Require.COMPILE and outcomes == (Outcome.PASSED, Outcome.COMPILED):
        return change if candidate.run.has_gpu_for(new.target) else Change.OTHER
    if change in BLOCKING:
        return change
    # An xfail mark can turn pytest red although the outcome is the same or better.
    if new.fails_strict_xfail and not (old and old.fails_strict_xfail):
        return Change.REGRESSION
    if new.outcome in FAILURES and not new.xfail and old and old.xfail and old.outcome in FAILURES:
        return Change.REGRESSION
    # These failures keep tests from running or from counting, so they block even if they are old.
    uncollected = new.scope or new.id not in candidate.results
    never_ran = uncollected or (new.outcome is Outcome.IMPORT_ERROR and not new.xfail)
    if new.outcome in RED and (never_ran or new.id == SESSION):
        return Change.LOST_EVIDENCE
    return change


def _outcome(case: Case | None) -> Outcome | None:
    return case.outcome if case else None


def _case_ids(baseline: Record, candidate: Record) -> list[str]:
    """The ids to compare. A scope is replaced by its cases if either side lists them.

    A scope stays if the candidate has a red result for it beside its cases, as when importing a
    module crashed once and then worked: the results of the cases do not show that.
    """
    ids = dict.fromkeys(case.id for case in baseline.cases + candidate.cases)
    red = {case.id for case in candidate.cases if case.outcome in RED} & candidate.scopes
    replaced = (baseline.scopes | candidate.scopes) - red
    return [case_id for case_id in ids if case_id not in replaced]


def _result(record: Record, case_id: str) -> Case | None:
    if not record.results:  # The run ended before it had a plan.
        return Case(case_id, Outcome.NOT_RUN)
    case = record.find(case_id)
    return None if case and case.mutant else case
