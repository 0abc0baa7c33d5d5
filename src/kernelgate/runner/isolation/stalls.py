"""Tells a case's own hang from a wait for a GPU that another worker's known hang had stalled.

The GPU usually shares its time around a kernel that hangs, but it can stop for every process
until that kernel's is killed.
"""

import itertools
import os
import time
from pathlib import Path

from kernelgate.records import Case
from kernelgate.records.folders import machine_temp
from kernelgate.records.outcomes import Outcome, Phase

NOTE = "passed in a fresh process, after it had waited for a GPU that a known hang had stalled"

_PASS, _KNOWN_HANG = "pass", "hang"


class GpuLog:
    """When the workers of one run and one GPU saw a kernel pass, or hang as expected."""

    def __init__(self, name: str) -> None:
        self._path = Path(machine_temp(), name)
        flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
        self._file = os.open(self._path, flags, 0o600)

    def remove(self) -> None:
        """Delete the file. Workers that have opened it can still use it."""
        self._path.unlink(missing_ok=True)

    def add(self, case: Case, *, expected: bool) -> None:
        launched = any(usage.launched for usage in (case.toolchains or {}).values())
        if case.outcome is Outcome.PASSED and launched:
            self._write(_PASS)
        elif expected and _hung_in_launch(case):
            self._write(_KNOWN_HANG)

    def explains(self, case: Case, ended: float) -> bool:
        """Whether the case hung beside a known hang, with no kernel passing for half that time."""
        if not _hung_in_launch(case):
            return False
        seconds = case.seconds.get(Phase.LAUNCH, 0)
        began = ended - seconds
        passes = (each for each in self._times(_PASS) if began < each < ended)
        longest = max(b - a for a, b in itertools.pairwise([began, *sorted(passes), ended]))
        return longest > seconds / 2 and any(
            abs(each - ended) < seconds / 2 for each in self._times(_KNOWN_HANG)
        )

    def _write(self, event: str) -> None:
        os.write(self._file, f"{event} {time.monotonic()}\n".encode())

    def _times(self, event: str) -> list[float]:
        text = os.pread(self._file, os.fstat(self._file).st_size, 0).decode()
        return [float(line.split()[1]) for line in text.splitlines() if line.startswith(event)]


def _hung_in_launch(case: Case) -> bool:
    return case.outcome is Outcome.HANG and case.phase is Phase.LAUNCH
