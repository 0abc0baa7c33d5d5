"""Groups failures by cause, and says of each cause whether it is known."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from kernelgate.records import ROOT, Case, Identity
from kernelgate.records.known_issues import KnownIssue, explain
from kernelgate.records.outcomes import RED, SEVERE, Outcome
from kernelgate.records.text import count, tally

#: A quoted line is cut to this many characters.
WIDTH = 200
#: The most new causes that are described. The largest are kept.
MOST_NEW = 50

#: The parts of a message that vary for one cause: a subtest's name, numbers, addresses and
#: temporary files.
_VARYING = re.compile(
    r"^subtest \[.*?\]: |0x[0-9a-f]+|tmp\w+|-?\b(\d[\d.e+-]*|nan|inf)(%|\b)|\[[\d, ]*\]"
)
#: The first lines that a compiler gives to all of its internal errors.
_OPAQUE = re.compile(
    r"PassManager::run failed|\bICE\b|\[INTERNAL\]|\[Internal Error\]|backend compilation failed"
)


class Status(IntEnum):
    """In the order of a run's summary, which ends with what most needs attention."""

    #: A known issue of this release.
    LISTED = 0
    #: Excused by an `xfail` mark. Only this status and the one above leave a run green.
    EXPECTED = 1
    #: A known issue of a neighbouring release, which is not listed for this one.
    NEIGHBOUR = 2
    NEW = 3


@dataclass(frozen=True)
class Cause:
    status: Status
    #: In the order of the record. The first is the example.
    cases: tuple[Case, ...]
    issue: KnownIssue | None = None
    #: The neighbouring releases that list the issue, if this release does not.
    neighbours: tuple[str, ...] = ()

    @property
    def example(self) -> Case:
        return self.cases[0]

    @property
    def is_red(self) -> bool:
        return self.status > Status.EXPECTED

    @property
    def title(self) -> str:
        return self.issue.title if self.issue else self.example.headline[:WIDTH]


def signature(case: Case) -> str:
    """The first line of the case's message, without the parts that vary for one cause."""
    return _VARYING.sub("", case.headline)


def causes(
    cases: Iterable[Case], issues: Sequence[KnownIssue] = (), toolchain: Identity | None = None
) -> list[Cause]:
    """The causes of the red cases that were run, by status and then from the largest."""
    groups: dict[tuple[Status, KnownIssue | None, object], list[Case]] = defaultdict(list)
    for case in cases:
        if case.outcome in RED and case.outcome is not Outcome.NOT_RUN:
            groups[_key(case, issues, toolchain)].append(case)
    found = (
        Cause(status, tuple(same), issue, issue.listed_beside(toolchain) if issue else ())
        for (status, issue, _), same in groups.items()
    )
    return sorted(found, key=lambda cause: (cause.status, -len(cause.cases)))


def _key(
    case: Case, issues: Sequence[KnownIssue], toolchain: Identity | None
) -> tuple[Status, KnownIssue | None, object]:
    if case.mutant:  # It fails for the same reasons as its twin, apart from its planted bug.
        case = replace(case, id=case.mutant.twin, mutant=None)
    if issue := explain(issues, case, toolchain):
        return Status.LISTED, issue, None
    if case.xfail:
        return Status.EXPECTED, None, (case.outcome, signature(case))
    alike = (each for each in issues if each.describes(case) and each.listed_beside(toolchain))
    if issue := max(alike, key=lambda each: each.is_exactly(case), default=None):
        return Status.NEIGHBOUR, issue, None
    # These failures read the same whatever their cause, so tests are kept apart.
    is_silent = case.outcome in SEVERE | {Outcome.FLAKY} or _OPAQUE.search(case.headline)
    test = (case.subtest_of or case.id).partition("[")[0] if is_silent else None
    return Status.NEW, None, (case.outcome, signature(case), test)


def describe(found: Sequence[Cause]) -> Iterator[str]:
    """For each cause, a line that says what it is and a line with one of its cases."""
    hidden = [cause for cause in found if cause.status is Status.NEW][MOST_NEW:]
    for cause in found[: len(found) - len(hidden)]:
        counts, around = ", ".join(tally(cause.cases)), " and ".join(cause.neighbours)
        if not cause.issue:
            yield f"{'new' if cause.is_red else 'expected to fail'} ({counts}): {cause.title}"
        elif cause.status is Status.NEIGHBOUR:
            yield f"like a known issue of {around}, not confirmed here ({counts}): {cause.title}"
        else:
            kind = "race" if cause.issue.race else "issue"
            inherited = f", inherited from {around}" if around else ""
            yield f"known {kind}{inherited} ({counts}): {cause.title}"
        example = cause.example
        yield f"  {example.rerun or ('the whole run' if example.id == ROOT else example.id)}"
    if hidden:
        cases = count(sum(len(cause.cases) for cause in hidden), "case")
        yield f"and {count(len(hidden), 'more new cause')}, of {cases}, in the record"
    if any(cause.is_red for cause in found):
        yield f"causes: {'; '.join(_totals(found))}"


def _totals(found: Sequence[Cause]) -> Iterator[str]:
    labels = {
        Status.NEW: "new",
        Status.NEIGHBOUR: "like a neighbour's",
        Status.EXPECTED: "expected",
        Status.LISTED: "known",
    }
    for status, label in labels.items():
        if sizes := [len(cause.cases) for cause in found if cause.status is status]:
            yield f"{len(sizes)} {label} ({count(sum(sizes), 'case')})"
