"""Puts the processes of cases under compute-sanitizer."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from kernelgate.errors import MachineError
from kernelgate.machine.hardware import Target

PROGRAM = "compute-sanitizer"


def launcher(config: pytest.Config, tool: str | None, target: Target) -> tuple[str, ...]:
    """Return the command prefix. Raises MachineError where nothing could be sanitized."""
    if not tool:
        return ()
    if not (target.runs and target.capability):
        raise MachineError(f"{tool} needs an NVIDIA GPU, and there is none for {target.arch}")
    program = _find()
    logs = tempfile.mkdtemp(prefix="kernelgate-sanitizer-")
    config.add_cleanup(lambda: shutil.rmtree(logs, ignore_errors=True))
    return sys.executable, "-P", str(Path(__file__).with_name("start.py")), program, tool, logs


def _find() -> str:
    homes = filter(None, (os.environ.get("CUDA_HOME"), "/usr/local/cuda"))
    path = os.pathsep.join([*os.get_exec_path(), *(f"{home}/bin" for home in homes)])
    if not (program := shutil.which(PROGRAM, path=path)):
        raise MachineError(f"{PROGRAM} is neither on the PATH nor in CUDA_HOME or /usr/local/cuda")
    return str(Path(program).absolute())
