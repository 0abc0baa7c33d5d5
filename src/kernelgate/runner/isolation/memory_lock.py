"""Lets one of a machine's workers have its memory alone, while the others wait with no child."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from fcntl import LOCK_EX, LOCK_NB, LOCK_SH, LOCK_UN, lockf
from pathlib import Path

# Two bytes of one file, as lockf's length and start. Whoever wants the floor shuts the door first.
_DOOR, _FLOOR, _BOTH = (1, 0), (1, 1), (2, 0)


class MemoryLock:
    """Every worker of a run opens it before the first case starts."""

    def __init__(self, run: str) -> None:
        self._path = Path(tempfile.gettempdir(), f"kernelgate-{run}.lock")
        self._file = os.open(self._path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)

    @contextlib.contextmanager
    def shared(self, vacate: Callable[[], None]) -> Iterator[None]:
        """`vacate` frees this worker's memory, when another is waiting to be alone."""
        if not self._pass_door():
            vacate()
            lockf(self._file, LOCK_SH, *_BOTH)
            lockf(self._file, LOCK_UN, *_DOOR)
        yield
        if not self._pass_door():
            vacate()
        lockf(self._file, LOCK_UN, *_BOTH)

    @contextlib.contextmanager
    def alone(self, vacate: Callable[[], None]) -> Iterator[None]:
        vacate()
        lockf(self._file, LOCK_EX, *_DOOR)
        lockf(self._file, LOCK_EX, *_FLOOR)
        yield
        vacate()  # It holds more than can be shared.
        lockf(self._file, LOCK_UN, *_BOTH)

    def close(self) -> None:
        os.close(self._file)
        self._path.unlink(missing_ok=True)

    def _pass_door(self) -> bool:
        try:
            lockf(self._file, LOCK_SH | LOCK_NB, *_BOTH)
        except (BlockingIOError, PermissionError):
            return False
        lockf(self._file, LOCK_UN, *_DOOR)
        return True
