"""A badge for each toolchain, with the advice of the page."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kernelgate.records.text import printable
from kernelgate.report.advice import Advice, Strength
from kernelgate.report.matrix import Matrix, tables

_COLOURS = {Strength.USE: "#1a7f37", Strength.BEST: "#8a5a00", Strength.NONE: "#66707b"}
#: The most characters in a badge's name, and in its message.
_MAX_LENGTH = 80


@dataclass(frozen=True)
class Badge:
    file: str
    name: str
    message: str
    colour: str


def badges(matrix: Matrix) -> Iterator[Badge]:
    """A badge names each architecture that has advice, and takes the weakest advice's colour."""
    taken = set()
    for number, table in enumerate(tables(matrix)):
        advice = [each for each in matrix.advice if each.toolchain == table.toolchain]
        weakest = max(
            (each.strength for each in advice), key=list(Strength).index, default=Strength.NONE
        )
        message = "; ".join(map(_message, advice)) or Strength.NONE
        stem = re.sub(r"[^a-z0-9]+", "-", table.toolchain.lower())[:_MAX_LENGTH].strip("-")
        stem = stem if stem and stem not in taken else f"{stem}_{number}"
        taken.add(stem)
        name, message = (printable(text)[:_MAX_LENGTH] for text in (table.toolchain, message))
        yield Badge(f"{stem}.svg", name, message, _COLOURS[weakest])


def _message(advice: Advice) -> str:
    headline = advice.headline[0].lower() + advice.headline[1:]
    return f"{headline} ({advice.arch})" if advice.arch else headline
