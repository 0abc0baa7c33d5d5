"""A badge for each toolchain and each library, with what the page says of it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

from kernelgate.gate.libraries import Status
from kernelgate.records.text import printable
from kernelgate.report.advice import Advice, Strength
from kernelgate.report.libraries import LibraryVersion
from kernelgate.report.matrix import Matrix, tables

_COLOURS = {Strength.USE: "#1a7f37", Strength.BEST: "#8a5a00", Strength.NONE: "#66707b"}
_RED = "#b3211a"
_VERBS = {status: status.value for status in Status} | {Status.COMPILES: "only compiled"}
#: The most characters in a badge's name, and in its message.
_MAX_LENGTH = 110


@dataclass(frozen=True)
class Badge:
    file: str
    name: str
    message: str
    colour: str


def badges(matrix: Matrix) -> Iterator[Badge]:
    taken = set()
    for number, badge in enumerate([*_of_toolchains(matrix), *_of_libraries(matrix)]):
        stem = re.sub(r"[^a-z0-9]+", "-", badge.file.lower())[:_MAX_LENGTH].strip("-")
        stem = stem if stem and stem not in taken else f"{stem}_{number}"
        taken.add(stem)
        name, message = (printable(text)[:_MAX_LENGTH] for text in (badge.name, badge.message))
        yield Badge(f"{stem}.svg", name, message, badge.colour)


def _of_toolchains(matrix: Matrix) -> Iterator[Badge]:
    """A badge names each architecture that has advice, and takes the weakest advice's colour."""
    for table in tables(matrix):
        advice = [each for each in matrix.advice if each.toolchain == table.toolchain]
        weakest = max(
            (each.strength for each in advice), key=list(Strength).index, default=Strength.NONE
        )
        message = "; ".join(map(_message, advice)) or Strength.NONE
        yield Badge(table.toolchain, table.toolchain, message, _COLOURS[weakest])


def _message(advice: Advice) -> str:
    headline = advice.headline[0].lower() + advice.headline[1:]
    return f"{headline} ({advice.arch})" if advice.arch else headline


def _of_libraries(matrix: Matrix) -> Iterator[Badge]:
    """A badge is of the newest version. It counts the releases if their names are too long."""
    for name, (newest, *_) in groupby(matrix.libraries, lambda each: each.name):
        message = _releases(newest, ", ".join)
        if len(message) > _MAX_LENGTH:
            message = _releases(newest, lambda labels: str(len(labels)), " releases")
        yield Badge(name, f"{name} {newest.version}", message, _library_colour(newest))


def _releases(library: LibraryVersion, show: Callable[[list[str]], str], unit: str = "") -> str:
    """Such as `triton: works on 3.6.0; fails on 3.7.0 (40 of 900 cases)`, by the least sample."""
    labels = {s: [each.label for each in library.results if each.status is s] for s in Status}
    parts = [f"{_VERBS[status]} on {show(own)}" for status, own in labels.items() if own]
    tried = (each for each in library.results if each.outcomes)
    least = min(tried, key=lambda each: sum(each.outcomes.values()), default=library.results[0])
    return f"{library.toolchain}{unit}: {'; '.join(parts)} ({least.size})"


def _library_colour(library: LibraryVersion) -> str:
    """Green only if it works on every release on record, and red if a declared one fails."""
    if failing := [each for each in library.results if each.status is Status.FAILS]:
        return _RED if any(each.declared for each in failing) else _COLOURS[Strength.BEST]
    works = all(each.status is Status.WORKS for each in library.results)
    return _COLOURS[Strength.USE if works else Strength.NONE]
