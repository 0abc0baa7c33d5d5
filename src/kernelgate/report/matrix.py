"""The suite-by-env matrix. `matrix.json` is these classes, written out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from packaging.version import InvalidVersion, Version

from kernelgate.known_issues import KnownIssue, explain
from kernelgate.outcomes import BUILT, NO_ANSWER, RED, Outcome
from kernelgate.records import ROOT, Case, Record, Run
from kernelgate.records.merge import merge
from kernelgate.records.mutants import Catch, judge

_WHOLE_ENV = "all suites"


class Status(StrEnum):
    """A cell in a word. The first that applies."""

    FAILED = "failed"
    INCOMPLETE = "incomplete"
    KNOWN = "known issues"
    PASSED = "passed"
    BUILT = "not run"
    UNTESTED = "not tested"


@dataclass(frozen=True)
class Note:
    """Cases of one cell that did not pass, for the same reason."""

    outcome: Outcome
    message: str
    cases: tuple[str, ...]
    issue: str | None = None
    provoked: str | None = None


@dataclass(frozen=True)
class Cell:
    status: Status
    counts: Mapping[Outcome, int]
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class Planted:
    id: str
    expects: Outcome
    outcome: Outcome
    catch: Catch


@dataclass(frozen=True)
class Column:
    run: Run
    cells: Mapping[str, Cell]
    mutants: tuple[Planted, ...]
    #: Known issues that are listed for this version and did not reproduce.
    fixed: tuple[str, ...]
    cut_off: bool

    @property
    def catches(self) -> Mapping[Catch, int]:
        return Counter(mutant.catch for mutant in self.mutants)


@dataclass(frozen=True)
class Matrix:
    format: int
    suites: tuple[str, ...]
    columns: tuple[Column, ...]
    #: Those that a column shows, or has fixed.
    known_issues: tuple[KnownIssue, ...]


def suite_of(case_id: str) -> str:
    """The folder of a built-in suite, or else the test file."""
    path = case_id.partition("::")[0]
    return path.split("/")[1] if path.startswith("suites/") else path


def build_matrix(records: Iterable[Record], issues: Sequence[KnownIssue]) -> Matrix:
    merged = sorted(merge(records), key=_order)
    ids = (case.id for record in merged for case in record.cases if case.id != ROOT)
    suites = tuple(sorted(set(map(suite_of, ids)))) or (_WHOLE_ENV,)
    columns = tuple(_column(record, suites, issues) for record in merged)
    shown = {note.issue for c in columns for cell in c.cells.values() for note in cell.notes}
    shown.update(issue for column in columns for issue in column.fixed)
    return Matrix(1, suites, columns, tuple(issue for issue in issues if issue.id in shown))


def _order(record: Record) -> tuple[str, Version, str, str]:
    run = record.run
    try:
        version = Version(run.toolchain.version if run.toolchain else "0")
    except InvalidVersion:
        version = Version("0")
    return run.toolchain.name if run.toolchain else run.env, version, run.env, run.hardware


def _column(record: Record, suites: Sequence[str], issues: Sequence[KnownIssue]) -> Column:
    by_suite = defaultdict(list)
    for case in record.cases:
        by_suite[suite_of(case.id)].append(case)
    cells = {}
    for suite in suites:
        # Where a suite has no cases, the failure of the env or of a folder may be the reason.
        scope = record.find(suite)
        cells[suite] = _cell(by_suite[suite] or ([scope] if scope else []), record, issues)
    mutants = tuple(
        Planted(case.id, case.mutant.expects, case.outcome, judge(case, record))
        for case in record.mutants
        if case.mutant
    )
    fixed = tuple(issue.id for issue in issues if issue.fixed_in(record))
    return Column(record.run, cells, mutants, fixed, record.cut_off)


def _cell(cases: list[Case], record: Record, issues: Sequence[KnownIssue]) -> Cell:
    groups = defaultdict(list)
    for case in cases:
        if case.outcome is not Outcome.PASSED:
            issue = explain(issues, case, record.run.toolchain)
            key = case.outcome, case.headline, issue.id if issue else None, case.provoked
            groups[key].append(case.id)
    notes = [
        Note(outcome, message, tuple(ids), issue, provoked)
        for (outcome, message, issue, provoked), ids in groups.items()
    ]
    notes.sort(key=lambda note: note.outcome not in RED)
    counts = Counter(case.outcome for case in cases)
    ordered = {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}
    return Cell(_status(notes, set(counts)), ordered, tuple(notes))


def _status(notes: list[Note], outcomes: set[Outcome]) -> Status:
    if any(note.outcome in RED - NO_ANSWER and not note.issue for note in notes):
        return Status.FAILED
    if outcomes & NO_ANSWER:
        return Status.INCOMPLETE
    if outcomes & RED:
        return Status.KNOWN
    if Outcome.PASSED in outcomes:
        return Status.PASSED
    return Status.BUILT if outcomes & BUILT else Status.UNTESTED
