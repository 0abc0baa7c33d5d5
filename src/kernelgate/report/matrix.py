"""The suite-by-env matrix. `matrix.json` is these classes, written out."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from kernelgate.records import Case, Run
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.mutants import Catch, judge
from kernelgate.records.outcomes import BUILT, NO_ANSWER, RED, Outcome
from kernelgate.report.advice import Advice, advise
from kernelgate.report.coverage import Coverage, MissingCases
from kernelgate.report.data import (
    WHOLE_ENV,
    MergedRun,
    ReportData,
    library_of,
    toolchain_of,
)
from kernelgate.report.libraries import LibraryVersion
from kernelgate.report.spans import Span, spans
from kernelgate.report.targets import can_launch, hardware_name, maker_of


class Status(StrEnum):
    """A cell's summary in one word: the first of these that applies."""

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
    """A suite for one target, so that a pass on one GPU never reads as coverage of another."""

    suite: str
    target: str

    def __str__(self) -> str:
        return f"{self.suite} for {self.target}" if self.target else self.suite


@dataclass(frozen=True)
class Cell:
    status: Status
    counts: Mapping[Outcome, int]
    notes: tuple[Note, ...]
    #: The number of results from another version of the suite than the installed one.
    older: int = 0
    #: The number of cases that another column has and this one lacks.
    missing: int = 0
    #: The number of further test functions of the installed suite that have no result.
    untried: int = 0
    #: The machine lacked the row's hardware, so any failure is of the build or of the source.
    no_hardware: bool = False
    #: The library that the suite tested, with its version.
    library: str | None = None


_EMPTY = Cell(Status.UNTESTED, {}, ())


@dataclass(frozen=True)
class MutantResult:
    id: str
    expects: Outcome
    outcome: Outcome
    catch: Catch


@dataclass(frozen=True)
class Column:
    run: Run
    #: One for each row.
    cells: tuple[Cell, ...]
    mutants: tuple[MutantResult, ...]
    #: Known issues that are listed for this version and did not reproduce.
    fixed: tuple[str, ...]
    cut_off: bool
    key: str = ""
    #: Why the column is not a complete run.
    warnings: tuple[str, ...] = ()
    #: The number of bugs listed for this version, run here or not.
    listed: int = 0
    #: How many of those it inherits, because the list has no record of this version.
    inherited: int = 0
    #: The toolchain's suites that have no result at all in this column.
    untested: tuple[str, ...] = ()
    #: The env does not install or import.
    broken: bool = False

    @property
    def catches(self) -> Mapping[Catch, int]:
        return Counter(mutant.catch for mutant in self.mutants)


@dataclass(frozen=True)
class Matrix:
    format: int
    rows: tuple[Row, ...]
    columns: tuple[Column, ...]
    #: The known issues that explain a failure in some column, or no longer reproduce in one.
    known_issues: tuple[KnownIssue, ...]
    advice: tuple[Advice, ...] = ()
    #: One for each known issue of these toolchains, shown by a column or not.
    spans: tuple[Span, ...] = ()
    #: By name, and then from the newest version.
    libraries: tuple[LibraryVersion, ...] = ()


@dataclass(frozen=True)
class Table:
    """One toolchain's part of the matrix. The keys are indexes into the whole matrix."""

    toolchain: str
    rows: Mapping[int, Row]
    columns: Mapping[int, Column]

    @property
    def by_setting(self) -> dict[str, dict[int, Column]]:
        """The columns by `Run.setting`: GPUs first, then no GPU, then runs under a sanitizer."""
        groups: dict[str, dict[int, Column]] = defaultdict(dict)
        for at, column in sorted(self.columns.items(), key=lambda item: _order(item[1].run)):
            groups[column.run.setting][at] = column
        return groups

    @property
    def previous(self) -> dict[int, int]:
        """For each column, the one on the same hardware that a user would move from.

        That is the nearest before it that works, and has the same build if any does.
        """
        found = {}
        for group in self.by_setting.values():
            order = list(group)
            for place, at in enumerate(order[1:], 1):
                own, before = _build(group[at].run), order[:place]
                ranks = ((not group[n].broken, _build(group[n].run) == own, n) for n in before)
                found[at] = max(ranks)[-1]
        return found

    @property
    def never_run(self) -> list[str]:
        return sorted(set.intersection(*(set(c.untested) for c in self.columns.values())))

    def caveat(self, at: int) -> str:
        """What did not run in a row: the row itself, or its suite on another maker's hardware."""
        suite, target = self.rows[at].suite, self.rows[at].target
        if not self._ran(at):
            return f"never run on {hardware_name(target)}: code generation only"
        siblings = {n: maker_of(row.target) for n, row in self.rows.items() if row.suite == suite}
        unrun = set(siblings.values()) - {name for n, name in siblings.items() if self._ran(n)}
        never = " or ".join(sorted(unrun))
        return f"ran on {maker_of(target)}, never on {never}" if target and never else ""

    def _ran(self, at: int) -> bool:
        cells = (column.cells[at] for column in self.columns.values())
        return any(cell.counts and not cell.no_hardware for cell in cells)


def _build(run: Run) -> str | None:
    return run.toolchain.libraries if run.toolchain else None


def _order(run: Run) -> tuple[bool, bool, str]:
    return bool(run.sanitizer), not run.has_gpu_for(run.target), run.setting


def tables(matrix: Matrix) -> list[Table]:
    """One table a toolchain, without empty rows. Rows for other targets than its own go last."""
    groups: dict[str, dict[int, Column]] = defaultdict(dict)
    for at, column in enumerate(matrix.columns):
        groups[toolchain_of(column.run)][at] = column
    made = []
    for name, columns in groups.items():
        used = {at for c in columns.values() for at, cell in enumerate(c.cells) if cell.counts}
        own = {column.run.target for column in columns.values()}
        order = sorted(used, key=lambda at: (matrix.rows[at].target not in own, at))
        made.append(Table(name, {at: matrix.rows[at] for at in order}, columns))
    return made


def matrix_of(data: ReportData) -> Matrix:
    coverage = Coverage(data)
    by_row = {column: _by_row(column, data) for column in data.columns}
    rows = tuple(sorted({row for cases in by_row.values() for row in cases}))
    columns = tuple(_column(c, rows, cases, data, coverage) for c, cases in by_row.items())
    shown = {note.issue for c in columns for cell in c.cells for note in cell.notes}
    shown.update(issue for column in columns for issue in column.fixed)
    issues = tuple(issue for issue in data.issues if issue.id in shown)
    return Matrix(1, rows, columns, issues, tuple(advise(data, coverage)), tuple(spans(data)))


def _by_row(column: MergedRun, data: ReportData) -> dict[Row, list[Case]]:
    cases = defaultdict(list)
    for case in column.record.cases:
        cases[data.place(case, column.run)].append(case)
    return {Row(*place): each for place, each in cases.items()}


def _column(
    column: MergedRun,
    rows: Sequence[Row],
    by_row: Mapping[Row, list[Case]],
    data: ReportData,
    coverage: Coverage,
) -> Column:
    record = column.record
    missing = coverage.missing(column, record)
    cells = tuple(
        _cell(row, by_row[row], column, data, missing.get(row.suite, MissingCases()))
        if row in by_row
        else _EMPTY
        for row in rows
    )
    mutants = tuple(
        MutantResult(case.id, case.mutant.expects, case.outcome, judge(case, record))
        for case in record.mutants
        if case.mutant
    )
    listed = data.listed(record.run)
    return Column(
        record.run,
        cells,
        mutants,
        fixed=tuple(
            issue.id for issue in listed if issue.fixed_in(data.issue_results(issue, column))
        ),
        cut_off=record.cut_off,
        key=column.key,
        warnings=column.warnings,
        listed=sum(issue.is_bug for issue in listed),
        inherited=sum(each.is_bug and each.is_inherited(record.run.toolchain) for each in listed),
        untested=tuple(suite for suite in missing if suite not in coverage.versions[column]),
        broken=bool(record.broken),
    )


def _cell(
    row: Row, cases: list[Case], column: MergedRun, data: ReportData, missing: MissingCases
) -> Cell:
    groups = defaultdict(list)
    for case in cases:
        if case.outcome is not Outcome.PASSED:
            issue = column.issues.get(case.id)
            key = case.outcome, case.headline, issue.id if issue else None, column.provocation(case)
            groups[key].append(case.id)
    notes = [
        Note(outcome, message, tuple(ids), issue, provoked)
        for (outcome, message, issue, provoked), ids in groups.items()
    ]
    notes.sort(key=lambda note: note.outcome not in RED)
    counts = Counter(case.outcome for case in cases)
    return Cell(
        _status(notes, set(counts), whole=not column.record.gaps),
        {outcome: counts[outcome] for outcome in Outcome if counts[outcome]},
        tuple(notes),
        older=sum(data.is_older(column.sources[case.id], row.suite) for case in cases),
        missing=list(missing.cases.values()).count(row.target),
        untried=missing.tests if row.target == (column.run.target or "") else 0,
        no_hardware=row.suite != WHOLE_ENV and not can_launch(column.run, row.target),
        library=library_of(column.sources[cases[0].id], row.suite),
    )


def _status(notes: list[Note], outcomes: set[Outcome], *, whole: bool) -> Status:
    if any(note.outcome in RED - NO_ANSWER and not note.issue for note in notes):
        return Status.FAILED
    if outcomes & NO_ANSWER or not whole:
        return Status.INCOMPLETE
    if outcomes & RED:
        return Status.KNOWN
    if Outcome.PASSED in outcomes:
        return Status.PASSED
    return Status.BUILT if outcomes & BUILT else Status.UNTESTED
