"""Starts pytest in the same way for every row, and measures it."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
#: No row pays for whatever other plugins the machine has.
PYTEST = ("-m", "pytest", "-q", "--disable-plugin-autoload", "-p", "xdist.plugin")
KERNELGATE = ("-p", "kernelgate.runner.plugin")

_SAMPLE = 1.0


@dataclass(frozen=True)
class Measured:
    seconds: float
    #: The most that its processes held together, by resident size.
    memory: int
    output: str


def python(args: Sequence[str], variables: Mapping[str, str], expect: str = "") -> Measured:
    """A run whose output lacks `expect` did other work than was meant, and ends the benchmark."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, **variables, "OMP_NUM_THREADS": "1", "PYTHONPATH": path}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile("w+") as log:
        memory, began = 0, time.monotonic()
        command = [sys.executable, *args]
        with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=log, stderr=log) as run:
            while run.returncode is None:
                try:
                    run.wait(_SAMPLE)
                except subprocess.TimeoutExpired:
                    memory = max(memory, _resident(run.pid))
        seconds = time.monotonic() - began
        log.seek(0)
        output = log.read()
    if expect not in output or (run.returncode and not expect):
        sys.exit(f"{output[-4000:]}\n{' '.join(command)} did not end with {expect or 'success'}")
    return Measured(seconds, memory, output)


def _resident(pid: int) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in (top := psutil.Process(pid), *top.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
    return total
