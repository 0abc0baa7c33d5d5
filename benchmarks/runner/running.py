"""Starts pytest in the same way for every row, and measures it."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT

ROOT = Path(__file__).parents[2]
#: No row pays for whatever other plugins the machine has.
PYTEST = ("-m", "pytest", "-q", "--disable-plugin-autoload", "-p", "xdist.plugin")
KERNELGATE = ("-p", "kernelgate.runner.plugin")


@dataclass(frozen=True)
class Measured:
    seconds: float
    output: str


def python(args: Sequence[str], variables: Mapping[str, str], expect: str = "") -> Measured:
    """Time `python ARGS`. If its output lacks `expect`, it did the wrong work: exit."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, **variables, "OMP_NUM_THREADS": "1", "PYTHONPATH": path}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command, began = [sys.executable, *args], time.monotonic()
    run = subprocess.run(command, cwd=ROOT, env=environment, stdout=PIPE, stderr=STDOUT, text=True)
    seconds, output = time.monotonic() - began, run.stdout
    if expect not in output or (run.returncode and not expect):
        sys.exit(f"{output[-4000:]}\n{' '.join(command)} did not end with {expect or 'success'}")
    return Measured(seconds, output)
