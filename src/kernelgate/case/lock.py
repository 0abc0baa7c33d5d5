"""A reader-writer lock between processes.

It is made of flocks, so it holds across runs and users, and dies with its process. A writer first
locks a second file, the queue, to stop new readers, and then waits for the current ones.
"""

import contextlib
import math
import os
import time
from collections.abc import Callable
from fcntl import LOCK_EX, LOCK_NB, LOCK_SH, LOCK_UN, flock
from pathlib import Path

from kernelgate.case.phases import phase
from kernelgate.errors import MachineError
from kernelgate.records.folders import machine_temp
from kernelgate.records.outcomes import Phase

_POLL_SECONDS = 0.01


class ReadWriteLock:
    def __init__(self, name: str, mode: int) -> None:
        """Every user who may read a folder of this `mode` can take the lock."""
        self._paths = [Path(machine_temp(), each) for each in (name, f"{name}-queue")]
        self._lock, self._queue = (_open(path, mode) for path in self._paths)

    def acquire(
        self,
        *,
        exclusive: bool,
        timeout: float = math.inf,
        before_waiting: Callable[[], None] = lambda: None,
    ) -> bool:
        """Return False after `timeout` seconds. The time counts as the case's wait phase."""
        kind, give_up = LOCK_EX if exclusive else LOCK_SH, time.monotonic() + timeout
        try:
            if _try(self._queue, kind) and _try(self._lock, kind):
                return True
            before_waiting()
            with phase(Phase.WAIT):
                while time.monotonic() < give_up:
                    time.sleep(_POLL_SECONDS)
                    if _try(self._queue, kind) and _try(self._lock, kind):
                        return True
            return False
        finally:
            flock(self._queue, LOCK_UN)

    def release(self) -> None:
        flock(self._lock, LOCK_UN)

    def writer_is_waiting(self) -> bool:
        is_free = _try(self._queue, LOCK_SH)
        flock(self._queue, LOCK_UN)
        return not is_free

    def remove(self) -> None:
        """Delete the folders. Processes that have opened the lock can still use it."""
        for path in self._paths:
            with contextlib.suppress(FileNotFoundError):
                path.rmdir()


def _open(path: Path, mode: int) -> int:
    """Use a folder, since any user can open and lock one that another has made."""
    try:
        with contextlib.suppress(FileExistsError):
            path.mkdir(mode)
            path.chmod(mode)
        return os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise MachineError(f"cannot use {path} as a lock: {error.strerror}") from None


def _try(descriptor: int, kind: int) -> bool:
    try:
        flock(descriptor, kind | LOCK_NB)
    except BlockingIOError:
        return False
    return True
