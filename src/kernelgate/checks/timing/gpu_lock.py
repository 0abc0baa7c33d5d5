"""Shares a GPU among running cases, and gives it to a single case while that case is timed."""

import contextlib
import os
import re
from collections.abc import Iterator

from kernelgate.case.lock import ReadWriteLock
from kernelgate.errors import MachineError
from kernelgate.machine.hardware import VISIBLE

#: The longest wait in seconds, whatever the holder does.
TIMEOUT = 300.0


class GpuLock:
    """The lock of the first visible GPU. Asking CUDA for its name would break later forks."""

    def __init__(self) -> None:
        first = os.environ.get(VISIBLE, "").partition(",")[0].strip() or "0"
        self._lock = ReadWriteLock("kernelgate-gpu-" + re.sub(r"[^\w-]", "_", first), 0o755)
        self._pid = os.getpid()
        self._shared = self._alone = self._gave_up = False

    def share(self) -> None:
        """Take a shared lock. After one timeout, this process goes on without it."""
        if not (self._shared or self._gave_up) and self._may_change():
            self._shared = True  # First, since the end of a wait is announced as the launch phase.
            self._gave_up = not self._lock.acquire(exclusive=False, timeout=TIMEOUT)

    def release(self) -> None:
        if self._shared and self._may_change():
            self._shared = False
            self._lock.release()

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """Release the shared lock first: two processes that kept theirs would deadlock."""
        shared = self._shared
        self.release()
        self._alone = True
        try:
            if not self._lock.acquire(exclusive=True, timeout=TIMEOUT):
                raise MachineError(f"cannot time this: others kept the GPU for {TIMEOUT:g} s")
            yield
        finally:
            self._lock.release()
            self._alone = False
            if shared:
                self.share()

    def _may_change(self) -> bool:
        """A fork shares its parent's lock, and must leave it as it is."""
        return not self._alone and os.getpid() == self._pid
