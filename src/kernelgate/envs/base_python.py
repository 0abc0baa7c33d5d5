"""Finds the Python whose torch all envs share, and installs one if the machine has none."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from kernelgate.envs import pip
from kernelgate.envs.failure import EnvFailure
from kernelgate.errors import MachineError
from kernelgate.machine.hardware import find_device
from kernelgate.records import schema
from kernelgate.records.outcomes import Outcome

# Runs in the other interpreter, and fails where that has no torch. Importing torch takes seconds.
_PROBE = """
import importlib.metadata as metadata, json, pathlib, runpy, sys
assert sys.version_info >= (3, 11)
built = runpy.run_path(str(metadata.distribution("torch").locate_file("torch/version.py")))
print(json.dumps({
    "python": sys.executable,
    "python_version": sys.version,
    "torch": built["__version__"],
    "for_gpu": bool(built.get("cuda") or built.get("hip")),
    "sites": [p for p in sys.path if p and any(pathlib.Path(p).glob("*.dist-info"))],
}))
"""


@dataclass(frozen=True)
class BasePython:
    python: str
    python_version: str
    torch: str
    for_gpu: bool
    #: The folders that hold its packages.
    sites: tuple[str, ...]

    @property
    def markers(self) -> dict[str, str]:
        """This Python's values for requirement markers, which may differ from the running one's."""
        full = self.python_version.split()[0]
        return {"python_full_version": full, "python_version": full.rpartition(".")[0]}


def machines_base_python(*, for_gpu: bool) -> BasePython | None:
    """The first Python here that has torch. With `for_gpu`, a CPU build does not count."""
    bases = filter(None, map(_probe, dict.fromkeys(_interpreters())))
    return next((base for base in bases if base.for_gpu or not for_gpu), None)


def likely_base_python() -> BasePython | None:
    """The Python that a run would choose, found without installing anything."""
    try:
        return machines_base_python(for_gpu=find_device() is not None)
    except MachineError:
        return None


def likely_python() -> str:
    base = likely_base_python()
    return base.python if base else sys.executable


def find_base_python(cache: Path, *, for_gpu: bool, log: Callable[[str], None]) -> BasePython:
    if base := machines_base_python(for_gpu=for_gpu):
        return base
    folder = cache / f"torch-py{sys.version_info.major}.{sys.version_info.minor}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        complete = folder / "complete"
        base = _probe(str(folder / "venv/bin/python")) if complete.exists() else None
        if base is None:
            log("this machine has no torch to reuse; installing one copy for all envs")
            complete.unlink(missing_ok=True)
            interpreter = pip.make_venv(sys.executable, folder / "venv")
            try:
                pip.install(interpreter, "torch")
            except EnvFailure as failure:
                raise EnvFailure(Outcome.MACHINE_ERROR, str(failure)) from None
            complete.touch()
            base = _probe(str(interpreter))
    if base is None or (for_gpu and not base.for_gpu):
        raise EnvFailure(Outcome.MACHINE_ERROR, "the torch that pip installs cannot use the GPU")
    return base


def _interpreters() -> Iterator[str]:
    yield sys.executable
    for folder in os.get_exec_path():
        if os.access(python := Path(folder, "python3"), os.X_OK):
            yield str(python)


def _probe(python: str) -> BasePython | None:
    try:
        done = subprocess.run([python, "-P", "-c", _PROBE], capture_output=True, timeout=60)
        return schema.load(BasePython, json.loads(done.stdout))
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
