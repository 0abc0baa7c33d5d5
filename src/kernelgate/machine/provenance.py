"""The first line of a record: where and on what a run is made."""

import contextlib
import os
import platform
import subprocess
import sys
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from kernelgate import PACKAGE, __version__
from kernelgate.errors import MachineError
from kernelgate.machine import hardware
from kernelgate.machine.manifest import read_manifest
from kernelgate.machine.suite_versions import suite_digests
from kernelgate.machine.toolkit import chosen
from kernelgate.records import Run


def describe_run(env: str, arch: str | None) -> Run:
    """All but the toolchain, which only the caller can know."""
    device = None
    with contextlib.suppress(MachineError):
        device = hardware.find_device()
    packages = installed_packages(sys.path)
    toolkit = chosen()
    manifest = read_manifest(Path(sys.prefix))
    return Run(
        env=env,
        started=datetime.now(UTC).isoformat(timespec="milliseconds"),
        version=__version__,
        commit=_commit(),
        python=platform.python_version(),
        cuda_toolkit=toolkit.version if toolkit else hardware.toolkit_version(),
        driver=hardware.driver_version() if device else None,
        gpu=device.model if device else None,
        arch=device.arch if device else None,
        target=hardware.Target.choose(arch, device.arch if device else None).arch,
        packages=packages,
        origins=(manifest.origins or None) if manifest else None,
        notes=manifest.notes if manifest else (),
        suites=suite_digests(),
    )


def installed_packages(path: list[str]) -> dict[str, str]:
    """Of two copies of a package, the one that is imported."""
    packages: dict[str, str] = {}
    for distribution in metadata.distributions(path=path):
        fields = distribution.metadata
        if fields and "Name" in fields and "Version" in fields:
            packages.setdefault(canonicalize_name(fields["Name"]), fields["Version"])
    return dict(sorted(packages.items()))


def _commit() -> str | None:
    """The checkout's commit. An export without git can name it in KERNELGATE_COMMIT."""
    source = PACKAGE.resolve().parent
    if source.name == "src" and (source.parent / ".git").exists():
        command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            done = subprocess.run(command, cwd=source, capture_output=True, text=True, check=True)
            return done.stdout.strip()
    return os.environ.get("KERNELGATE_COMMIT")
