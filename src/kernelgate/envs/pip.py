"""pip, and whose fault it is when it fails.

pip rather than uv, whose resolver does not see the torch that a `.pth` file shares.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

from packaging.version import Version

from kernelgate import lifetime
from kernelgate.envs.failure import EnvFailure
from kernelgate.outcomes import Outcome

_MACHINES_FAULT = re.compile(
    r"from versions: none|Retrying \(|Could not fetch URL|HTTP error \d+|No space left on device"
    r"|(Connection|Proxy|SSL|Timeout|ReadTimeout)Error|Permission denied|No module named pip"
)
_NOISE = re.compile(r"WARNING: (Location|Retrying)|\[notice\]|ERROR: Ignored the following")


class Conflict(EnvFailure):
    """The requirements exist, and cannot be installed together."""


def make_venv(python: str, folder: Path) -> Path:
    """Create a bare venv, and return its interpreter."""
    done = subprocess.run(
        [python, "-P", "-m", "venv", "--clear", "--without-pip", str(folder)],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise EnvFailure(Outcome.MACHINE_ERROR, f"cannot create a venv: {done.stderr.strip()}")
    return folder / "bin" / "python"


def install(python: Path | str, *arguments: str) -> str:
    """Run `pip install` for that interpreter, with the machine's own pip configuration."""
    command = [sys.executable, "-P", "-m", "pip", "--python", str(python), "--no-input"]
    command += ["--disable-pip-version-check", "install", *arguments]
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        errors="replace",
        preexec_fn=lifetime.die_with_parent,
    )
    if not done.returncode:
        return done.stdout
    wanted = " ".join(argument for argument in arguments if re.match(r"\w", argument))
    said = "\n".join(line for line in done.stderr.splitlines() if line and not _NOISE.match(line))
    if _MACHINES_FAULT.search(done.stderr):
        cause = "this machine, its index or its wheelhouse cannot supply"
        raise EnvFailure(Outcome.MACHINE_ERROR, f"{cause} {wanted}\n{said}")
    if "ResolutionImpossible" in done.stderr:
        causes = re.findall(r"^ +(\S.* depends on .*)$", done.stdout, re.MULTILINE)
        raise Conflict(Outcome.IMPORT_ERROR, "\n".join([f"no releases fit {wanted}", *causes[:3]]))
    raise EnvFailure(Outcome.IMPORT_ERROR, f"cannot install {wanted}\n{said}")


def newest(python: str, requirement: str) -> Version:
    """The release that pip would choose."""
    options = ("--dry-run", "--no-deps", "--ignore-installed", "--quiet", "--report", "-")
    report = json.loads(install(python, *options, requirement))
    return Version(report["install"][0]["metadata"]["version"])
