"""Carries kernel evidence from a fork or a subprocess to the process that runs the case.

That process owns a file in memory, and names it in an environment variable. Others append a line
of JSON to it for each piece of evidence.
"""

import contextlib
import json
import os
from collections.abc import Iterator

from kernelgate.records import schema
from kernelgate.records.model import Usage

#: zzz_kernelgate.pth names it too.
VARIABLE = "KERNELGATE_KERNEL_LOG"

#: The file starts with the number of the running case, in this many bytes.
_HEADER = 8


class Inbox:
    """The owner's end."""

    def __init__(self) -> None:
        self.pid, self._file = os.getpid(), os.memfd_create("kernelgate-kernels")
        self._read, self._case = _HEADER, 0
        self.next_case()
        os.environ[VARIABLE] = f"/proc/{self.pid}/fd/{self._file}"

    def next_case(self) -> None:
        """Makes a long-lived subprocess send again what it has sent for an earlier case."""
        self._case += 1
        os.pwrite(self._file, self._case.to_bytes(_HEADER), 0)

    def take(self) -> Iterator[tuple[str, Usage]]:
        unread = os.pread(self._file, os.fstat(self._file).st_size - self._read, self._read)
        for line in unread.split(b"\n")[:-1]:
            self._read += len(line) + 1
            toolchain, usage = json.loads(line)
            yield toolchain, schema.load(Usage, usage)


_sent: set[tuple[bytes, str, Usage]] = set()


def send(toolchain: str, usage: Usage) -> None:
    # The owner may be gone, and a test may have cleared the environment.
    with contextlib.suppress(OSError, KeyError), open(os.environ[VARIABLE], "ab+", 0) as file:  # noqa: PTH123
        key = os.pread(file.fileno(), _HEADER, 0), toolchain, usage
        if key not in _sent:
            _sent.add(key)
            file.write(f"{json.dumps([toolchain, schema.dump(usage)])}\n".encode())
