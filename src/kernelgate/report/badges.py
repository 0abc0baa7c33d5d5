"""A badge for each toolchain, with the advice of the page."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kernelgate.printable import printable
from kernelgate.report.advice import Advice, Strength
from kernelgate.report.matrix import Matrix, tables

_COLOURS = {Strength.USE: "#1a7f37", Strength.BEST: "#8a5a00", Strength.NONE: "#66707b"}
#: The most characters of either half.
_LONGEST = 80


@dataclass(frozen=True)
class Badge:
    file: str
    name: str
    message: str
    colour: str


def badges(matrix: Matrix) -> Iterator[Badge]:
    """With several architectures, it names each and has the colour of the weakest advice."""
    taken = set()
    for number, table in enumerate(tables(matrix)):
        advice = [each for each in matrix.advice if each.toolchain == table.toolchain]
        weakest = max(
            (each.strength for each in advice), key=list(Strength).index, default=Strength.NONE
        )
        message = "; ".join(map(_words, advice)) or Strength.NONE
        stem = re.sub(r"[^a-z0-9]+", "-", table.toolchain.lower())[:_LONGEST].strip("-")
        stem = stem if stem and stem not in taken else f"{stem}_{number}"
        taken.add(stem)
        name, message = (printable(text)[:_LONGEST] for text in (table.toolchain, message))
        yield Badge(f"{stem}.svg", name, message, _COLOURS[weakest])


def _words(advice: Advice) -> str:
    headline = advice.headline[0].lower() + advice.headline[1:]
    return f"{headline} ({advice.arch})" if advice.arch else headline
