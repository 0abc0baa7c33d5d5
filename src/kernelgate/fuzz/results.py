"""How a program ended, and which failures count as the same."""

import re
from dataclasses import dataclass
from itertools import islice

from kernelgate.fuzz.program import Number, Program
from kernelgate.records.outcomes import EVIDENCE, FAILURES, Outcome, Phase

#: An output's name, a flat index in it, what the kernel gave there, and the right value.
Mismatch = tuple[str, int, Number | str, Number]

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TELLING = re.compile(r"error|failed|assert", re.IGNORECASE)
#: Names from the program all have a digit, and so do places and sizes.
_VARYING = re.compile(r"\S*[\d/]\S*")
#: Nearly every program has these, so they say nothing about a cause.
_COMMON = {"body", "assign", "store", "const", "var", "param", "row", "col", "block", "buffer"}
_COMMON |= {"counter", "load", "add"}


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    message: str = ""
    mismatches: tuple[Mismatch, ...] = ()

    @property
    def failed(self) -> bool:
        return self.outcome in FAILURES

    @property
    def good(self) -> bool:
        return self.outcome in EVIDENCE

    @property
    def before_launch(self) -> bool:
        """Whether the compiler itself has failed, which needs no GPU to show again."""
        in_compile = f"the {Phase.COMPILE} phase" in self.message
        return self.outcome is Outcome.COMPILE_ERROR or in_compile

    @property
    def symptom(self) -> str:
        """The outcome and the start of its errors, without what changes as a program shrinks."""
        if not self.names_its_cause:
            return str(self.outcome)
        lines = _COLOUR.sub("", self.message).strip().splitlines()
        telling = list(islice(filter(_TELLING.search, lines), 3)) or lines[:1]
        starts = (re.findall(r"[A-Za-z_]{2,}", _VARYING.sub("", line))[:9] for line in telling)
        return f"{self.outcome}: {' / '.join(dict.fromkeys(' '.join(each) for each in starts))}"

    @property
    def names_its_cause(self) -> bool:
        return self.outcome not in (Outcome.WRONG, Outcome.FAULT, Outcome.HANG)


def cause(program: Program, result: Result) -> str:
    """The name of a reduced failure's group: its error, or else the operations that remain."""
    if result.names_its_cause:
        return result.symptom
    names = {n.form.split()[0] if n.op == "step" else n.op for n in program.body.walk()}
    return f"{result.symptom}: {' '.join(sorted(names - _COMMON)) or 'loads and stores'}"
