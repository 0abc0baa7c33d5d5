"""Decides from their records which known issues the new releases have."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from kernelgate.records import Case, Identity, Record, kernels, run_status, wrong_answers
from kernelgate.records.causes import causes, describe
from kernelgate.records.known_issues import KnownIssue, matches
from kernelgate.records.outcomes import NO_ANSWER, SEVERE, Outcome, Require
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
    releases = _by_release(records)
    # A release that was only compiled goes on inheriting, since that shows no silent bug.
    working = [each for each, own in releases.items() if any(r.passed_on_gpu for r in own)]
    for toolchain, own in releases.items():
        found = dict(_confirmed(toolchain, own, issues))
        if toolchain in working:
            recorded[toolchain.name].add(toolchain.version)
            found = dict(_not_ruled_out(toolchain, own, issues, working)) | found
        for issue, reason in found.items():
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
        if toolchain and _is_release(toolchain.version) and of_suites and not record.run.seed:
            found[toolchain].append(record)
    return found


def _is_release(version: str) -> bool:
    try:
        return not Version(version).local
    except InvalidVersion:
        return False


def _confirmed(
    toolchain: Identity, records: Sequence[Record], issues: Sequence[KnownIssue]
) -> Iterator[tuple[KnownIssue, str]]:
    """The neighbours' issues that the records show exactly, each with the reason."""
    shown = defaultdict[KnownIssue, set[str]](set)
    for cause in causes((case for each in records for case in each.cases), issues, toolchain):
        if cause.issue and cause.neighbours and not cause.issue.open_since:
            shown[cause.issue].update(c.id for c in cause.cases if cause.issue.is_exactly(c))
    for issue in (each for each in issues if shown.get(each)):
        around = " and ".join(issue.listed_beside(toolchain))
        yield issue, f"confirmed by {count(len(shown[issue]), 'case')}, as on {around}"


def _not_ruled_out(
    toolchain: Identity,
    records: Sequence[Record],
    issues: Sequence[KnownIssue],
    builds: Sequence[Identity],
) -> Iterator[tuple[KnownIssue, str]]:
    """The neighbours' issues that the records did not try. A recorded release inherits nothing.

    `builds` has each release and build that now has a record.
    """
    for issue in issues:
        build = replace(toolchain, libraries=issue.libraries or toolchain.libraries)
        if issue.open_since or issue.affects(build):
            continue
        if not issue.is_inherited(build):
            may_be_silent = issue.outcome in SEVERE and issue.may_apply_to(toolchain)
            why = _why_untried(issue, records) if may_be_silent else None
        elif issue.is_inherited(toolchain):
            why = _why_untried(issue, records) or ("a race can end in any way" * issue.race)
        elif not any(issue.is_inherited(b) for b in builds if b.version == toolchain.version):
            why = f"the {issue.libraries} build is not on record"
        else:
            continue
        if why:
            around = " and ".join(issue.listed_beside(build))
            yield issue, f"not confirmed, and kept from {around}: {why}"


def _why_untried(issue: KnownIssue, records: Sequence[Record]) -> str | None:
    """None if the issue's cases were all tried, and were good or failed in another way."""
    own = [case for record in records for case in record.cases if issue.names(case.id)]
    seen = {case.id for case in own}.union(*(record.scopes for record in records))
    if not all(any(matches(pattern, each) for each in seen) for pattern in issue.cases):
        return "some of its cases are not on record"
    if issue.outcome in SEVERE:
        deciding, verb = {*SEVERE, Outcome.PASSED}, "launched"
    else:
        deciding, verb = set(Outcome) - NO_ANSWER - {Outcome.SKIPPED}, "tried"
    if {case.id for case in own} - {case.id for case in own if case.outcome in deciding}:
        return f"some of its cases were not {verb}"
    return None


def open_questions(
    records: Sequence[Record], issues: Sequence[KnownIssue], *, needs_kernel: bool = False
) -> Iterator[str]:
    """The unexplained failures, the listed issues that are gone, and the missing evidence."""
    for record in records:
        env, toolchain = record.run.env, record.run.toolchain
        own = [each for each in issues if toolchain and each.toolchain == toolchain.name]
        for cause in causes(record.cases, own, toolchain):
            if cause.is_red:
                what, example, _ = describe([cause])
                yield from (f"{env}: {what}", example, *_hints(cause.example, own))
        for issue in (each for each in own if each.fixed_in(record)):
            yield f"{env}: {issue.id} is listed, and no longer reproduces"
        if not record.broken:
            yield from (f"{env}: {gap}" for gap in _gaps(record, needs_kernel))


def _gaps(record: Record, needs_kernel: bool) -> Iterator[str]:
    if lost := sum(case.outcome is Outcome.NOT_RUN for case in record.cases):
        yield f"{count(lost, 'planned case')} did not run"
    if why := run_status.why_not_green(record, Require.COMPILE, needs_kernel):
        yield f"not green: {why}"
    yield from (kernels.describe_unhooked(*hook) for hook in sorted(kernels.unhooked(record)))


def _hints(case: Case, issues: Sequence[KnownIssue]) -> Iterator[str]:
    """What a person needs in order to add the case to an entry, or to write a new one."""
    for issue in issues:
        if issue.outcome is case.outcome and issue.names(case.id):
            how = "this failure" if issue.is_exactly(case) else "another failure of this case"
            yield f"  {issue.id} lists {how}, for {issue.affected}"
    if case.outcome is Outcome.WRONG:
        drawn = wrong_answers.map_of(case)
        yield f"  answer: {wrong_answers.answer_of(case)}{f'; error map: {drawn}' * bool(drawn)}"
