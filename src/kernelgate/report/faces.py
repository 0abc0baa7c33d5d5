"""How a cell is worded, in the page, in Markdown and in the terminal."""

from collections import Counter
from dataclasses import dataclass

from kernelgate.outcomes import NO_ANSWER, RED, SEVERE, Outcome
from kernelgate.report.matrix import Cell, Status

#: Each kind of result has a shape of its own, so that none needs colour. The gravest is first.
MARKS = {
    "failed": "✗",
    "unfinished": "?",
    "severe": "▲",
    "loud": "△",
    "passed": "✓",
    "compiled": "○",
    "lowered": "◇",
    "provoked": "✱",
    "inapplicable": "⊘",
}
LEGEND = {
    "passed": "ran, and was checked",
    "severe": "known issue: wrong, fault, hang or crash",
    "loud": "known issue: an error",
    "failed": "unexplained failure",
    "compiled": "compiled, not run",
    "lowered": "lowered, not run",
}


@dataclass(frozen=True)
class Part:
    kind: str
    count: int
    #: None for provoked faults, whatever their outcomes.
    outcome: Outcome | None

    @property
    def mark(self) -> str:
        return MARKS[self.kind]

    @property
    def word(self) -> str:
        return self.outcome or self.kind

    @property
    def is_failure(self) -> bool:
        return self.kind in ("failed", "severe", "loud")

    def __str__(self) -> str:
        return f"{self.count:,} {self.outcome.label if self.outcome else self.kind}"


@dataclass(frozen=True)
class Face:
    #: The first leads the cell. There is none where nothing was tested.
    parts: tuple[Part, ...]
    #: Says that the cell is not the whole suite.
    partial: str
    missing: int
    older: bool


def face(cell: Cell) -> Face:
    counts: Counter[tuple[str, Outcome | None]] = Counter()
    counts["passed", Outcome.PASSED] = cell.counts.get(Outcome.PASSED, 0)
    for note in cell.notes:
        provoked = note.issue and note.provoked
        kind = (
            ("provoked", None)
            if provoked
            else (kind_of(note.outcome, bool(note.issue)), note.outcome)
        )
        counts[kind] += len(note.cases)
    parts = [Part(kind, count, outcome) for (kind, outcome), count in counts.most_common() if count]
    parts.sort(key=lambda part: list(MARKS).index(part.kind))
    total, partial = counts.total(), ""
    if cell.missing:
        partial = f"{total:,} of {total + cell.missing:,}{'+' * bool(cell.untried)} cases"
    elif cell.untried or (cell.status is Status.INCOMPLETE and not NO_ANSWER & cell.counts.keys()):
        partial = "part of the suite"
    return Face(tuple(parts), partial, cell.missing, bool(cell.older))


def kind_of(outcome: Outcome, explained: bool) -> str:
    if outcome in NO_ANSWER:
        return "unfinished"
    if outcome in RED:
        return "failed" if not explained else "severe" if outcome in SEVERE else "loud"
    return outcome.value if outcome.value in MARKS else "inapplicable"
