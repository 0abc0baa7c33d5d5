"""What a rule of the gate is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelgate.gate.change import BLOCKING, Change
from kernelgate.gate.waivers import Waiver
from kernelgate.records import Record
from kernelgate.records.model import Timing

DEFAULT_SLOWDOWN = 5.0


@dataclass(frozen=True)
class Policy:
    """The gate's options."""

    #: The percentage by which a launch may get slower. With None, times are not compared.
    slowdown: float | None = DEFAULT_SLOWDOWN
    #: Whether generated code can hold an upgrade. Its changes are listed either way.
    code: bool = True
    #: Whether UPGRADE needs a kernel. Without, any case that passed or compiled is evidence.
    kernels: bool = True


@dataclass(frozen=True)
class TimingRound:
    """Some cases, timed again on the baseline and then on the candidate."""

    cases: frozenset[str]
    baseline: Record
    candidate: Record


@dataclass(frozen=True)
class Sides:
    """The input of every rule."""

    baseline: Record
    candidate: Record
    policy: Policy
    rounds: Sequence[TimingRound] = ()


@dataclass(frozen=True)
class FindingKind:
    #: The rule's `TOPIC`. A waiver names it as its `outcome`.
    topic: str
    #: What the verdict calls it, such as "worse code".
    label: str
    change: Change = Change.UNCHANGED
    #: The section of the verdict that lists it when it does not block.
    section: str = "Other findings"
    #: If given, it is counted in this note instead of listed. `{}` stands for "3 cases".
    note: str | None = None


@dataclass(frozen=True)
class Finding:
    """A difference in one case, other than its outcome."""

    case: str
    kind: FindingKind
    #: The name of the kernel, launch or toolchain. It may be empty.
    subject: str
    sentence: str
    #: The baseline's and the candidate's: from the records, then from each timing round.
    times: tuple[tuple[Timing, Timing], ...] = ()
    #: Another timing round could decide it.
    needs_round: bool = False
    #: The policy lets it pass.
    allowed: bool = False
    waiver: Waiver | None = None

    @property
    def text(self) -> str:
        return f"{self.subject}: {self.sentence}" if self.subject else self.sentence

    @property
    def change(self) -> Change:
        return Change.UNCHANGED if self.allowed or self.waiver else self.kind.change

    @property
    def blocks(self) -> bool:
        return self.change in BLOCKING
