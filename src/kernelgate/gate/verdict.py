"""From the changes of all cases to one verdict."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from enum import IntEnum

from kernelgate.gate import rules
from kernelgate.gate.change import BLOCKING, Change, classify
from kernelgate.gate.doubts import doubts
from kernelgate.gate.finding import Finding, Policy, Sides, TimingRound
from kernelgate.gate.waivers import Waiver, why_unused
from kernelgate.records.model import ROOT, SESSION, Case, Record, enclosing
from kernelgate.records.outcomes import NO_ANSWER, RED, Outcome, Require


class Verdict(IntEnum):
    """The values are the exit codes of `kernelgate gate`."""

    UPGRADE = 0
    HOLD = 1
    UNKNOWN = 3


@dataclass(frozen=True)
class Difference:
    id: str
    baseline: Case | None
    candidate: Case | None
    change: Change
    #: Without it, the change would have been a regression or lost evidence.
    waiver: Waiver | None = None
    #: What the rules found in the case. `change` takes them into account.
    findings: tuple[Finding, ...] = ()

    @property
    def decisive(self) -> list[Finding]:
        """The findings that block the upgrade, or would without the waiver."""
        return [each for each in self.findings if each.blocks or (each.waiver and self.waiver)]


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
    #: What a reader should know, with no effect on the verdict.
    notes: tuple[str, ...] = ()

    def having(self, change: Change) -> list[Difference]:
        return [difference for difference in self.differences if difference.change is change]

    @property
    def to_time_again(self) -> set[str]:
        """The cases that may be slower, which timing both sides again would tell."""
        return {
            difference.id
            for difference in self.differences
            if any(each.needs_round and not each.waiver for each in difference.findings)
        }

    @property
    def verdict(self) -> Verdict:
        if self.having(Change.REGRESSION):
            return Verdict.HOLD
        if self.doubts or self.having(Change.LOST_EVIDENCE):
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
) -> Comparison:
    """`today` decides which waivers have expired. It is the day in UTC unless given.

    Only `rounds` can confirm a slowdown. Without them it is lost evidence.
    """
    policy = policy or Policy()
    today = today or datetime.now(UTC).date()
    toolchain = candidate.run.toolchain
    # No waiver covers an env that does not work at all.
    in_force = [w for w in waivers if w.is_in_force(today, toolchain) and not candidate.broken]
    ids = _case_ids(baseline, candidate)
    differences = [_difference(each, baseline, candidate, require, in_force) for each in ids]
    used = {difference.waiver for difference in differences}
    findings = defaultdict(list)
    for finding in rules.findings(Sides(baseline, candidate, policy, rounds)):
        findings[finding.case].append(finding)
    for number, each in enumerate(differences):
        if each.id in findings:
            differences[number] = _with_findings(each, findings[each.id], in_force)
            used.update(finding.waiver for finding in differences[number].findings)
    if candidate.broken and baseline.results and ROOT not in baseline.results:
        differences.insert(0, Difference(ROOT, None, candidate.broken, Change.REGRESSION))
    weak = tuple(doubts(baseline, candidate, require, policy.kernels))
    outcomes = {each.id: _outcome(each.candidate) for each in differences}
    idle = tuple((w, why_unused(w, outcomes, today, toolchain)) for w in waivers if w not in used)
    return Comparison(baseline, candidate, tuple(differences), weak, require, idle)


def _with_findings(
    difference: Difference, findings: Sequence[Finding], waivers: Sequence[Waiver]
) -> Difference:
    def waive(finding: Finding) -> Finding:
        covering = (each for each in waivers if each.covers(difference.id, finding.kind.topic))
        return replace(finding, waiver=next(covering, None)) if finding.blocks else finding

    findings = tuple(map(waive, findings))
    changes = {difference.change, *(each.change for each in findings)}
    if changes & BLOCKING:
        change = Change.REGRESSION if Change.REGRESSION in changes else Change.LOST_EVIDENCE
        return replace(difference, change=change, waiver=None, findings=findings)
    waiver = difference.waiver or next((each.waiver for each in findings if each.waiver), None)
    change = Change.OTHER if waiver else difference.change
    return replace(difference, change=change, waiver=waiver, findings=findings)


def _difference(
    case_id: str, baseline: Record, candidate: Record, require: Require, waivers: Sequence[Waiver]
) -> Difference:
    old, new = _result(baseline, case_id), _result(candidate, case_id)
    outcomes = _outcome(old), _outcome(new)
    if require is Require.COMPILE and outcomes == (Outcome.PASSED, Outcome.COMPILED):
        assert new
        if not candidate.run.arch or new.target not in (None, candidate.run.arch):
            return Difference(case_id, old, new, Change.OTHER)  # There was no GPU to run it.
    waiver = next((each for each in waivers if each.covers(case_id, outcomes[1])), None)
    change = classify(*outcomes)
    if change not in BLOCKING and new:
        change = _beyond_outcomes(old, new, candidate) or change
    if waiver and change in BLOCKING and NO_ANSWER.isdisjoint(outcomes):
        return Difference(case_id, old, new, Change.OTHER, waiver)
    return Difference(case_id, old, new, change)


def _beyond_outcomes(old: Case | None, new: Case, candidate: Record) -> Change | None:
    """The changes that block although the table of outcomes lets them pass."""
    if new.fails_strict_xfail and not (old and old.fails_strict_xfail):
        return Change.REGRESSION
    uncollected = new.scope or new.id not in candidate.results
    never_ran = uncollected or (new.outcome is Outcome.IMPORT_ERROR and not new.xfail)
    if new.outcome in RED and (never_ran or new.id == SESSION):
        return Change.LOST_EVIDENCE
    return None


def _outcome(case: Case | None) -> Outcome | None:
    return case.outcome if case else None


def _case_ids(baseline: Record, candidate: Record) -> list[str]:
    """A scope stands for its cases where either side knows them, and for itself otherwise."""
    ids = dict.fromkeys(case.id for case in baseline.cases + candidate.cases)
    scopes = {scope for case_id in ids for scope in enclosing(case_id)}
    return [case_id for case_id in ids if case_id not in scopes]


def _result(record: Record, case_id: str) -> Case | None:
    if not record.results:  # The run ended before it had a plan.
        return Case(case_id, Outcome.NOT_RUN)
    case = record.find(case_id)
    return None if case and case.mutant else case
