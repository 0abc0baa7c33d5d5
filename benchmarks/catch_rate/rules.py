"""How other projects check a result, as functions of the statistics of its error."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.catch_rate.ways import Way


@dataclass(frozen=True)
class Errors:
    """The errors of one tensor. A NaN or an infinity that the reference lacks is infinite."""

    name: str
    integers: bool
    size: int
    #: Elements that differ from the reference, rounded to their type.
    unequal: int
    #: Elements beyond `atol = rtol = 1e-2`.
    not_close: int
    #: Elements beyond both 8e-4 absolute and 3.01/128 relative.
    not_near: int
    worst: float
    #: `1 - 2 sum(xy) / sum(x^2 + y^2)`.
    dissimilarity: float
    #: Twice the most that `+ 0.3 - 0.3`, in the result's type, changes the reference.
    rounding: float


@dataclass(frozen=True)
class Rule:
    letter: str
    project: str
    summary: str
    #: Takes the errors of a tensor, and those of the same tensor from the unmutated kernel.
    holds: Callable[[Errors, Errors], bool]
    usual: Way = Way.RANDN

    def accepts(self, errors: Errors, twin: Errors) -> bool:
        """Apply the rule. No project allows a tolerance for an integer result."""
        return not errors.unequal if errors.integers else self.holds(errors, twin)


RULES = (
    Rule("A", "TileLang, sparse MLA", "`D <= 1e-2`", lambda e, _: e.dissimilarity <= 1e-2),
    Rule(
        "B",
        "TileLang, AMD attention",
        "`atol = rtol = 1e-2`, and 1% may miss",
        lambda e, _: 100 * e.not_close <= e.size,
    ),
    Rule("C", "KernelBench, BackendBench", "`atol = rtol = 1e-2`", lambda e, _: not e.not_close),
    Rule("D", "DeepGEMM", "`D < 1e-3`", lambda e, _: e.dissimilarity < 1e-3),
    Rule(
        "E",
        "FlashAttention",
        "max error at most twice a low-precision version's, plus rounding",
        lambda e, twin: e.worst <= 2 * twin.worst + e.rounding,
    ),
    Rule(
        "F",
        "FlashMLA",
        "within 8e-4 or 3.01/128 relative, and `D <= 7e-6`",
        lambda e, _: not e.not_near and e.dissimilarity <= 7e-6,
    ),
    Rule("G", "CUTLASS", "exact equality", lambda e, _: not e.unequal, Way.INTEGERS),
)
