"""From the changes of all cases to one verdict."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from enum import IntEnum

from kernelgate.gate import kernels, speed
from kernelgate.gate.change import BLOCKING, Change, Kind, classify
from kernelgate.gate.code import CodeChange, Effect, code_changes
from kernelgate.gate.observation import Observation, Policy, Reading
from kernelgate.gate.waivers import Waiver, complaint
from kernelgate.outcomes import BUILT, NO_ANSWER, RED, Outcome, Require
from kernelgate.records import shards
from kernelgate.records.model import ROOT, SESSION, Case, Record, enclosing

_OF_CODE = {
    Effect.HOLDS: Reading.WORSE_CODE,
    Effect.LOST: Reading.UNREAD_CODE,
    Effect.DRIFT: Reading.DRIFT,
    Effect.UNCOMPARED: Reading.UNCOMPARED,
}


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
    #: Of its generated code and its times. They are part of `change`.
    findings: tuple[Observation, ...] = ()

    @property
    def decisive(self) -> list[Observation]:
        """The findings that stand in the upgrade's way, or would without the waiver."""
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
    def suspects(self) -> set[str]:
        """The cases that may be slower, which timing both sides again would tell."""
        return {
            difference.id
            for difference in self.differences
            if any(each.unsettled and not each.waiver for each in difference.findings)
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
    turns: Sequence[speed.Turn] = (),
) -> Comparison:
    """`today` decides which waivers have expired. It is the day in UTC unless given.

    Only `turns` can confirm a slowdown. Without them it is lost evidence.
    """
    policy = policy or Policy()
    today = today or datetime.now(UTC).date()
    toolchain = candidate.run.toolchain
    # No waiver answers for an env that does not work at all.
    in_force = [w for w in waivers if w.is_in_force(today, toolchain) and not candidate.broken]
    ids = _case_ids(baseline, candidate)
    differences = [_difference(each, baseline, candidate, require, in_force) for each in ids]
    used = {difference.waiver for difference in differences}
    code = code_changes(baseline, candidate)
    unused = defaultdict(list)
    for case_id, found in kernels.findings(baseline, candidate) if policy.kernels else ():
        unused[case_id].append(found)
    for number, each in enumerate(differences):
        if findings := [*unused[each.id], *_observe(each, code.get(each.id, ()), policy, turns)]:
            differences[number] = _with_findings(each, findings, in_force)
            used.update(finding.waiver for finding in differences[number].findings)
    if candidate.broken and baseline.results and ROOT not in baseline.results:
        differences.insert(0, Difference(ROOT, None, candidate.broken, Change.REGRESSION))
    weak = tuple(doubts(baseline, candidate, require, policy))
    outcomes = {each.id: _outcome(each.candidate) for each in differences}
    idle = tuple((w, complaint(w, outcomes, today, toolchain)) for w in waivers if w not in used)
    return Comparison(baseline, candidate, tuple(differences), weak, require, idle)


def _observe(
    each: Difference, code: Sequence[CodeChange], policy: Policy, turns: Sequence[speed.Turn]
) -> Iterator[Observation]:
    for change in code:
        reading = _OF_CODE[change.effect]
        yield Observation(
            Kind.CODE, reading, change.kernel, change.sentence, allowed=not policy.code
        )
    if each.baseline and each.candidate and policy.slowdown is not None:
        yield from speed.observe(each.baseline, each.candidate, policy.slowdown, turns)


def _with_findings(
    difference: Difference, findings: Sequence[Observation], waivers: Sequence[Waiver]
) -> Difference:
    def waive(finding: Observation) -> Observation:
        covering = (each for each in waivers if each.covers(difference.id, finding.kind))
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


def doubts(baseline: Record, candidate: Record, require: Require, policy: Policy) -> Iterator[str]:
    """Why the runs as a whole are too weak for UPGRADE."""
    old, new = baseline.run, candidate.run
    yield from shards.doubts(baseline, candidate)
    for side, record in (("baseline", baseline), ("candidate", candidate)):
        if record.cut_off:
            yield f"the {side}'s record is cut off"
    failing = sum(case.outcome in RED for case in candidate.cases)
    if baseline.broken and failing and not candidate.broken:
        yield f"the baseline does not work at all, so {failing} failing on the candidate may be new"
    if old.target and new.target and old.target != new.target:
        yield f"the baseline was built for {old.target} and the candidate for {new.target}"
    elif require is Require.COMPILE:
        good = any(c.outcome in (Outcome.COMPILED, Outcome.PASSED) for c in candidate.cases)
        if not (good or policy.kernels):
            yield "no case compiled or passed on the candidate"
    elif not old.arch or not new.arch:
        side = "the candidate" if old.arch else "the baseline" if new.arch else "either side"
        yield f"there was no GPU for {side}; `--require compile` gates on builds alone"
    elif old.arch != new.arch:
        yield f"the baseline ran on {old.arch} and the candidate on {new.arch}"
    else:
        for side, record in (("baseline", baseline), ("candidate", candidate)):
            if unrun := sum(case.outcome in BUILT for case in record.on_gpu):
                yield f"the {side} built {unrun} of its cases for {new.arch} and did not run them"
        if not (candidate.passed_on_gpu or policy.kernels):
            yield f"no case passed on the candidate's {new.arch}"
    yield from kernels.doubts(baseline, candidate, require, policy.kernels)
