"""Standard streams that survive a full disk, a closed pipe and any encoding."""

import io
import os
import sys
from typing import Any, TextIO


class Stream(io.FileIO):
    """Keeps the error of a failed write, so that the command can finish its files first."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.error = error
            return len(data)


def protect() -> Stream:
    """Replace `sys.stdout` and `sys.stderr`, and return the stream under the first."""
    output, sys.stdout = _reopen(sys.stdout, 1)
    _, sys.stderr = _reopen(sys.stderr, 2)
    return output


def _reopen(old: TextIO | None, descriptor: int) -> tuple[Stream, TextIO]:
    if old is None:  # It was closed. Every write must fail, and no other file may get its number.
        os.dup2(os.open(os.devnull, os.O_RDONLY), descriptor)
    stream = Stream(descriptor, "w", closefd=False)
    encoding = old.encoding if old else "utf-8"
    buffer = io.BufferedWriter(stream)
    return stream, io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=True)
