"""Follows the sanitizer's log, which another process writes some time after each kernel."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernelgate.checks.sanitizer import canary, reports
from kernelgate.records.model import Tool

#: Seconds to wait for the next line of the canary's report; fewer if its launch has failed.
TIMEOUT, TIMEOUT_AFTER_FAILURE = 20.0, 1.0

_POLL = 0.002


class LogReader:
    """Starts at the end of the log, since an earlier process wrote the rest."""

    def __init__(self, path: Path, tool: Tool) -> None:
        self._file, self._tool = path.open("rb"), tool
        self._file.seek(0, os.SEEK_END)
        self._complete = False

    def take(self) -> reports.SanitizerLog:
        """Read the reports since the last call. `problem` is set if some may be missing."""
        failure = None
        try:
            canary.launch(self._tool)
        except RuntimeError as error:
            failure = f"a test kernel cannot be launched: {error}"
        timeout = TIMEOUT_AFTER_FAILURE if failure else TIMEOUT
        log = reports.read(self._tool, self._lines(timeout))
        silent = None if self._complete else "a planted bug was not reported"
        return replace(log, problem=log.problem or failure or silent)

    def _lines(self, timeout: float) -> Iterator[str]:
        """Yield lines up to the first that names the canary. The next call gets the rest."""
        begun = False
        self._complete, line, last_line = False, b"", time.monotonic()
        while not self._complete:
            line += self._file.readline()
            if line.endswith(b"\n"):
                text = line.decode(errors="replace")
                begun = begun or reports.is_headline(text)
                self._complete = begun and canary.NAME in text
                yield text
                line, last_line = b"", time.monotonic()
            elif time.monotonic() - last_line > timeout:
                return
            else:
                time.sleep(_POLL)
