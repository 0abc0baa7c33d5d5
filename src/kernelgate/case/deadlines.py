"""Measures a case's phases against their deadlines, in the supervisor: a child may be stuck."""

import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from kernelgate.records.outcomes import Phase

DEFAULT_DEADLINE = 60.0
#: A phase without a deadline of its own gets this many times that of the launch.
MULTIPLES = {Phase.IMPORT: 3, Phase.COMPILE: 10}
LONGEST = 7 * 24 * 3600


def parse_seconds(value: Any) -> float:
    if not 0 < (seconds := float(value)) <= LONGEST:
        raise ValueError(f"a deadline is above 0 and at most {LONGEST} seconds, not {value}")
    return seconds


class Clock:
    """Adds up the time in each phase, so that a loop through two phases also meets its deadline."""

    def __init__(self, deadlines: Mapping[str, float], phase: Phase) -> None:
        self._deadlines = deadlines
        self._spent: dict[Phase, float] = defaultdict(float)
        self._since = time.monotonic()
        self._earlier_samples = 0.0
        #: The ids of the case's other processes that are compiling.
        self.compilers: set[int] = set()
        self.phase = phase

    def enter(self, phase: Phase) -> None:
        now = time.monotonic()
        self._spent[self.counted] += now - self._since
        if phase is Phase.TIMING and self.phase is Phase.LAUNCH:
            self._earlier_samples = self._spent[phase]
        self.phase, self._since = phase, now

    def note_compilers(self, compiling: Mapping[int, bool]) -> None:
        """By their ids, the case's other processes that have begun or ended a compile."""
        self.enter(self.phase)
        self.compilers -= compiling.keys()
        self.compilers |= {pid for pid in compiling if compiling[pid]}

    @property
    def counted(self) -> Phase:
        """The phase that the time goes to: a wait for another process's compile is a compile."""
        return Phase.COMPILE if self.compilers and self.phase is Phase.LAUNCH else self.phase

    @property
    def deadline(self) -> float:
        """The current phase's limit. A lock has its own timeout, and so has each timing sample."""
        if self.phase is Phase.WAIT:
            return LONGEST
        return self._deadlines[Phase.LAUNCH if self.phase is Phase.TIMING else self.counted]

    def remaining(self) -> float:
        self.enter(self.phase)
        excused = self._earlier_samples if self.phase is Phase.TIMING else 0
        return self.deadline - self._spent[self.counted] + excused

    def seconds(self) -> dict[str, float]:
        self.enter(self.phase)
        return {phase.value: round(spent, 3) for phase, spent in self._spent.items()}
