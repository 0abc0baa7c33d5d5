"""What a move to another recorded version would fix, and what it would bring."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from kernelgate.records import Run
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.outcomes import FAILURES
from kernelgate.report.advice import whole_runs
from kernelgate.report.data import ReportData, version_of


@dataclass(frozen=True)
class Move:
    #: The recorded run of the version to move to.
    run: Run
    #: The issues that its record shows to be gone.
    fixes: Sequence[KnownIssue]
    #: The issues that are listed for it and not for the present version, provoked ones aside.
    brings: Sequence[KnownIssue]

    @property
    def dangers(self) -> list[KnownIssue]:
        return [issue for issue in self.brings if issue.is_severe]

    @property
    def gain(self) -> tuple[int, int]:
        """How many fewer severe issues there are after it, and how many fewer of any kind."""
        severe = sum(issue.is_severe for issue in self.fixes) - len(self.dangers)
        return severe, len(self.fixes) - len(self.brings)


def moves(
    survey: ReportData, unwanted: Sequence[KnownIssue], present: Sequence[KnownIssue]
) -> Iterator[Move]:
    """To each version with a whole run on a GPU whose failures are all known issues.

    `present` are the issues of the version in use.
    """
    for column in whole_runs(survey):
        if any(c.outcome in FAILURES and c.id not in column.issues for c in column.record.cases):
            continue
        listed = [issue for issue in survey.issues if issue.affects(column.run.toolchain)]
        fixes = [
            i for i in unwanted if i not in listed and i.is_gone(survey.issue_results(i, column))
        ]
        brings = [issue for issue in listed if not (issue in present or issue.provoked)]
        yield Move(column.run, fixes, brings)


def best_move(choices: Iterable[Move], own: Version) -> Move | None:
    """The greatest gain, first among the moves that bring no severe issue. The newest wins a tie.

    An older version is worth its lost features only for having fewer severe issues.
    """

    def merit(move: Move) -> tuple[int, bool, int]:
        severe, of_any_kind = move.gain
        return severe, version_of(move.run) >= own, of_any_kind

    worthwhile = (move for move in choices if merit(move) > (0, True, 0))
    return max(worthwhile, key=lambda m: (not m.dangers, merit(m), version_of(m.run)), default=None)
