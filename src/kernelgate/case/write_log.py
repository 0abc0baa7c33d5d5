"""Logs the paths that a test process writes to, so that the gate can find files that sides share.

Only the process itself can tell its files in /tmp from those of other programs.
"""

import contextlib
import functools
import os
import sys
from pathlib import Path
from typing import Any

#: Names the log. It is set only where two sides are compared.
VARIABLE = "KERNELGATE_WRITE_LOG"

#: For each audit event that makes a file, the position of its path among the arguments.
_EVENTS = {"open": 0, "os.mkdir": 0, "os.rename": 1, "os.link": 1, "sqlite3.connect": 0}


@functools.cache
def start() -> None:
    """Begin to log in this process and in its forks, if a log is asked for."""
    if not (log := os.environ.get(VARIABLE)):
        return
    seen = {os.fsencode(log)}

    def note(event: str, args: tuple[Any, ...]) -> None:
        if event not in _EVENTS or (event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR)):
            return
        with contextlib.suppress(OSError, TypeError, ValueError):  # Such as a file descriptor.
            path = os.path.abspath(os.fsencode(args[_EVENTS[event]]))  # noqa: PTH100
            if path not in seen and not (event == "os.mkdir" and os.path.lexists(path)):
                seen.add(path)
                descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
                os.write(descriptor, path + b"\0")
                os.close(descriptor)

    sys.addaudithook(note)


def read(log: Path) -> set[Path]:
    return {Path(os.fsdecode(path)) for path in log.read_bytes().split(b"\0") if path}
