"""Decides from their records which known issues the new releases have."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from kernelgate.records import Case, Identity, Record, wrong_answers
from kernelgate.records.causes import Status, causes, describe
from kernelgate.records.known_issues import KnownIssue, matches
from kernelgate.records.outcomes import EVIDENCE, SEVERE, Outcome
from kernelgate.records.text import count


@dataclass(frozen=True)
class Extension:
    #: Every issue, with its new `versions` and `recorded`.
    issues: tuple[KnownIssue, ...]
    #: A line for each decision.
    reasons: tuple[str, ...]


def extend(records: Sequence[Record], issues: Sequence[KnownIssue]) -> Extension:
    """Add versions, and remove none. Each release is held against the list as it was."""
    added, recorded, reasons = defaultdict(set), defaultdict(set), []
    for toolchain, own in _by_release(records).items():
        if any(case.outcome in EVIDENCE for record in own for case in record.cases):
            recorded[toolchain.name].add(toolchain.version)
        for issue, reason in _additions(toolchain, own, issues):
            added[issue.id].add(toolchain.version)
            reasons.append(f"{toolchain.name} {toolchain}: {issue.id}: {reason}")
    extended = (
        replace(
            issue,
            versions=_joined(issue.versions, added[issue.id]),
            recorded=issue.recorded and _joined(issue.recorded, recorded[issue.toolchain]),
        )
        for issue in issues
    )
    return Extension(tuple(extended), tuple(reasons))


def _joined(versions: tuple[str, ...], more: set[str]) -> tuple[str, ...]:
    return tuple(sorted({*versions, *more}, key=Version)) if more - set(versions) else versions


def _by_release(records: Sequence[Record]) -> dict[Identity, list[Record]]:
    """The runs of the built-in suites on a release. Another seed gives other wrong answers."""
    found = defaultdict(list)
    for record in records:
        toolchain = record.run.toolchain
        of_suites = any(case_id.startswith("suites/") for case_id in record.results)
        if toolchain and "+" not in toolchain.version and of_suites and not record.run.seed:
            found[toolchain].append(record)
    return found


def _additions(
    toolchain: Identity, records: Sequence[Record], issues: Sequence[KnownIssue]
) -> Iterator[tuple[KnownIssue, str]]:
    """The neighbours' issues to list for this release, each with the reason."""
    cases = [case for record in records for case in record.cases]
    shown = {
        cause.issue: {case.id for case in cause.cases if cause.issue.is_exactly(case)}
        for cause in causes(cases, issues, toolchain)
        if cause.issue
    }
    for issue in issues:
        if issue.open_since or not (around := " and ".join(issue.listed_beside(toolchain))):
            continue
        if same := shown.get(issue):
            yield issue, f"confirmed by {count(len(same), 'case')}, as on {around}"
        # A recorded release inherits nothing, and the gate must go on warning of a silent bug.
        elif issue.is_severe and issue.is_inherited(toolchain):
            why = _why_undecided(issue, cases)
            if why:
                yield issue, f"not confirmed, and kept from {around}: {why}"


def _why_undecided(issue: KnownIssue, cases: Sequence[Case]) -> str | None:
    """None if the issue's cases were all launched, and passed or failed in another way."""
    own = [case for case in cases if issue.names(case.id)]
    if not all(any(matches(pattern, case.id) for case in own) for pattern in issue.cases):
        return "some of its cases are not on record"
    launched = {case.id for case in own if case.outcome in {*SEVERE, Outcome.PASSED}}
    if any(case.id not in launched for case in own):
        return "some of its cases were not launched"
    return "a race can end in any way" if issue.race else None


def open_questions(records: Sequence[Record], issues: Sequence[KnownIssue]) -> Iterator[str]:
    """The failures that these issues do not explain, and the listed issues that are gone."""
    for record in records:
        env, toolchain = record.run.env, record.run.toolchain
        own = [each for each in issues if toolchain and each.toolchain == toolchain.name]
        for cause in causes(record.cases, own, toolchain):
            if cause.status is not Status.LISTED:
                what, example, _ = describe([cause])
                yield from (f"{env}: {what}", example, *_hints(cause.example, own))
        for issue in (each for each in own if each.fixed_in(record)):
            yield f"{env}: {issue.id} is listed, and no longer reproduces"


def _hints(case: Case, issues: Sequence[KnownIssue]) -> Iterator[str]:
    """What a person needs in order to add the case to an entry, or to write a new one."""
    for issue in issues:
        if issue.outcome is case.outcome and issue.names(case.id):
            how = "this failure" if issue.is_exactly(case) else "another failure of this case"
            yield f"  {issue.id} lists {how}, for {issue.affected}"
    if case.outcome is Outcome.WRONG:
        drawn = wrong_answers.map_of(case)
        yield f"  answer: {wrong_answers.answer_of(case)}{f'; error map: {drawn}' * bool(drawn)}"
