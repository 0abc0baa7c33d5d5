"""Follows the sanitizer's log, which another process writes some time after each kernel."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernelgate.checks.sanitizer import canary, reports
from kernelgate.records.model import Tool

#: Seconds of silence after which the canary's report is given up on, and after a failed launch.
PATIENCE, GRACE = 20.0, 1.0

_POLL = 0.002


class Log:
    """What is in it already is the business of an earlier process."""

    def __init__(self, path: Path, tool: Tool) -> None:
        self._file, self._tool = path.open("rb"), tool
        self._file.seek(0, os.SEEK_END)
        self._complete = False

    def take(self) -> reports.SanitizerLog:
        """All that was reported since the last call. It has `trouble` unless that is certain."""
        failure = None
        try:
            canary.launch(self._tool)
        except RuntimeError as error:
            failure = f"a test kernel cannot be launched: {error}"
        reading = reports.read(self._tool, self._lines(GRACE if failure else PATIENCE))
        silent = None if self._complete else "a planted fault was not reported"
        return replace(reading, trouble=reading.trouble or failure or silent)

    def _lines(self, patience: float) -> Iterator[str]:
        """Up to the first that names the canary. The rest of its report comes with the next."""
        begun = False
        self._complete, line, heard = False, b"", time.monotonic()
        while not self._complete:
            line += self._file.readline()
            if line.endswith(b"\n"):
                text = line.decode(errors="replace")
                begun = begun or reports.is_headline(text)
                self._complete = begun and canary.NAME in text
                yield text
                line, heard = b"", time.monotonic()
            elif time.monotonic() - heard > patience:
                return
            else:
                time.sleep(_POLL)
