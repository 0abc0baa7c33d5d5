"""What the gate sees in a case besides its outcome, and what it is told to make of that."""

from dataclasses import dataclass
from enum import StrEnum

from kernelgate.gate.change import BLOCKING, Change, Kind
from kernelgate.gate.waivers import Waiver
from kernelgate.records.timing import Timing

DEFAULT_SLOWDOWN = 5.0


@dataclass(frozen=True)
class Policy:
    #: The percentage by which a launch may get slower. With None, times are not compared.
    slowdown: float | None = DEFAULT_SLOWDOWN
    #: Whether generated code can hold an upgrade. Its changes are listed either way.
    code: bool = True
    #: Whether UPGRADE needs a kernel. Without, any case that passed or compiled is evidence.
    kernels: bool = True


class Reading(StrEnum):
    WORSE_CODE = "worse code"
    UNREAD_CODE = "code not read"
    DRIFT = "drift"
    SLOWER = "slower"
    UNCONFIRMED = "slower, not confirmed"
    #: By more than the threshold, and by less than the spread.
    NOISY = "within the noise"
    NOT_SLOWER = "not slower"
    UNTIMED = "times not matched"
    UNCOMPARED = "not compared"
    NO_KERNEL = "kernel not used"


_CHANGES = {
    Reading.WORSE_CODE: Change.REGRESSION,
    Reading.SLOWER: Change.REGRESSION,
    Reading.UNREAD_CODE: Change.LOST_EVIDENCE,
    Reading.UNCONFIRMED: Change.LOST_EVIDENCE,
    Reading.UNTIMED: Change.LOST_EVIDENCE,
    Reading.NO_KERNEL: Change.LOST_EVIDENCE,
}


@dataclass(frozen=True)
class Observation:
    kind: Kind
    reading: Reading
    #: The name of the kernel or of the launch.
    subject: str
    sentence: str
    #: The baseline's and the candidate's: of the records, then of each turn.
    times: tuple[tuple[Timing, Timing], ...] = ()
    #: Timing both sides again could settle it.
    unsettled: bool = False
    #: The policy lets it pass.
    allowed: bool = False
    waiver: Waiver | None = None

    @property
    def text(self) -> str:
        return f"{self.subject}: {self.sentence}" if self.subject else self.sentence

    @property
    def change(self) -> Change:
        excused = self.allowed or self.waiver
        return Change.UNCHANGED if excused else _CHANGES.get(self.reading, Change.UNCHANGED)

    @property
    def blocks(self) -> bool:
        return self.change in BLOCKING
