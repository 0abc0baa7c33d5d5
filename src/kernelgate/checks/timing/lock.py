"""Shares a GPU among running cases, and gives it to one alone while that one is timed.

The locks are flocks, so they hold across runs and users, and die with their process.
"""

import contextlib
import fcntl
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from kernelgate.case.phases import phase
from kernelgate.errors import MachineError
from kernelgate.machine.hardware import VISIBLE
from kernelgate.records.folders import machine_temp
from kernelgate.records.outcomes import Phase

#: Seconds. No wait is longer, whatever the holder does.
PATIENCE = 300.0
_POLL = 0.01


class GpuLock:
    """For the first visible GPU. It is named without touching CUDA, which would spoil forks."""

    def __init__(self) -> None:
        first = os.environ.get(VISIBLE, "").partition(",")[0].strip() or "0"
        name = re.sub(r"[^\w-]", "_", first)
        self._gpu = _open(f"kernelgate-gpu-{name}")
        # Whoever waits to be alone holds this, or a stream of sharers would never let it in.
        self._door = _open(f"kernelgate-gpu-{name}-door")
        self._pid = os.getpid()
        self._shared = self._alone = self._gave_up = False

    def share(self) -> None:
        """After one wait in vain, this process goes on without the lock."""
        if self._shared or self._gave_up or not self._is_free_to_change():
            return
        self._shared = True  # First, since the end of a wait is announced as the launch phase.
        self._gave_up = not self._take(fcntl.LOCK_SH)

    def release(self) -> None:
        if self._shared and self._is_free_to_change():
            self._shared = False
            fcntl.flock(self._gpu, fcntl.LOCK_UN)

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """It lets go of its share first: two that kept theirs would wait for each other."""
        shared = self._shared
        self.release()
        self._alone = True
        try:
            if not self._take(fcntl.LOCK_EX):
                raise MachineError(f"cannot time this: others kept the GPU for {PATIENCE:g} s")
            yield
        finally:
            fcntl.flock(self._gpu, fcntl.LOCK_UN)
            self._alone = False
            if shared:
                self.share()

    def _is_free_to_change(self) -> bool:
        """A fork has the same lock, and must leave it as it is."""
        return not self._alone and os.getpid() == self._pid

    def _take(self, kind: int) -> bool:
        until = time.monotonic() + PATIENCE
        try:
            return _wait(self._door, kind, until) and _wait(self._gpu, kind, until)
        finally:
            fcntl.flock(self._door, fcntl.LOCK_UN)


def _open(name: str) -> int:
    """A folder, since any user can open and lock one that another has made."""
    path = Path(machine_temp(), name)
    try:
        with contextlib.suppress(FileExistsError):
            path.mkdir()
            path.chmod(0o755)
        return os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise MachineError(f"cannot lock the GPU with {path}: {error.strerror}") from None


def _wait(descriptor: int, kind: int, until: float) -> bool:
    if _try(descriptor, kind):
        return True
    with phase(Phase.WAIT):
        while time.monotonic() < until:
            time.sleep(_POLL)
            if _try(descriptor, kind):
                return True
    return False


def _try(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
