"""Tells the supervisor while a fork or a subprocess of a case compiles.

A library may compile in a pool of processes. The case's wait for them is then a compile, which has
a far longer deadline than a launch.
"""

import contextlib
import os
import struct

from kernelgate.records.outcomes import Phase

#: Names the supervisor's pipe.
VARIABLE = "KERNELGATE_COMPILES"

#: A process's id, and whether it is compiling. A pipe never splits so short a write.
_MESSAGE = struct.Struct("i?")


class Pipe:
    """The supervisor's end."""

    def __init__(self) -> None:
        self._read, self._write = os.pipe()
        self.variables = {VARIABLE: f"/proc/{os.getpid()}/fd/{self._write}"}

    def fileno(self) -> int:
        return self._read

    def take(self) -> dict[int, bool]:
        """Whether each process that has written is now compiling. Blocks if none has."""
        return dict(_MESSAGE.iter_unpack(os.read(self._read, 512 * _MESSAGE.size)))

    def close(self) -> None:
        os.close(self._read)
        os.close(self._write)


def send(phase: Phase) -> None:
    # The supervisor may be gone, and a test may have cleared the environment.
    with contextlib.suppress(OSError, KeyError):
        pipe = os.open(os.environ[VARIABLE], os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, _MESSAGE.pack(os.getpid(), phase is Phase.COMPILE))
        finally:
            os.close(pipe)
