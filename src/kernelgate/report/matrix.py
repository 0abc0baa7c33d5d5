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

_WHOLE_ENV = "(the env itself)"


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


@dataclass(frozen=True, order=True)
class Row:
    """Each target has its own, so that a pass on one GPU never reads as coverage of another."""

    suite: str
    target: str

    def __str__(self) -> str:
        return f"{self.suite} for {self.target}" if self.target else self.suite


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
    #: One for each row.
    cells: tuple[Cell, ...]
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
    rows: tuple[Row, ...]
    columns: tuple[Column, ...]
    #: Those that a column shows, or has fixed.
    known_issues: tuple[KnownIssue, ...]


@dataclass(frozen=True)
class Table:
    """One toolchain's part of the matrix. The keys are places in the whole."""

    toolchain: str
    rows: Mapping[int, Row]
    columns: Mapping[int, Column]


def tables(matrix: Matrix) -> list[Table]:
    """Each has only the rows that one of its columns has cases for."""
    groups: dict[str, dict[int, Column]] = defaultdict(dict)
    for at, column in enumerate(matrix.columns):
        groups[column.run.toolchain.name if column.run.toolchain else "other"][at] = column
    made = []
    for name, columns in groups.items():
        used = {at for c in columns.values() for at, cell in enumerate(c.cells) if cell.counts}
        made.append(Table(name, {at: matrix.rows[at] for at in sorted(used)}, columns))
    return made


def _row(case: Case, run: Run) -> Row:
    """A suite is the folder of a built-in one, or else the test file."""
    path = case.id.partition("::")[0]
    suite = path.split("/")[1] if path.startswith("suites/") else path
    return Row(_WHOLE_ENV if case.id == ROOT else suite, case.target or run.target or "")


def build_matrix(records: Iterable[Record], issues: Sequence[KnownIssue]) -> Matrix:
    merged = sorted(merge(records), key=_order)
    rows = tuple(sorted({_row(case, record.run) for record in merged for case in record.cases}))
    columns = tuple(_column(record, rows, issues) for record in merged)
    shown = {note.issue for c in columns for cell in c.cells for note in cell.notes}
    shown.update(issue for column in columns for issue in column.fixed)
    return Matrix(1, rows, columns, tuple(issue for issue in issues if issue.id in shown))


def _order(record: Record) -> tuple[str, Version, str, str]:
    run = record.run
    try:
        version = Version(run.toolchain.version if run.toolchain else "0")
    except InvalidVersion:
        version = Version("0")
    return run.toolchain.name if run.toolchain else run.env, version, run.env, run.hardware


def _column(record: Record, rows: Sequence[Row], issues: Sequence[KnownIssue]) -> Column:
    by_row = defaultdict(list)
    for case in record.cases:
        by_row[_row(case, record.run)].append(case)
    cells = tuple(_cell(by_row[row], record, issues) for row in rows)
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
