"""Installs from conda-forge what PyPI lacks."""

import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from kernelgate.errors import MachineError
from kernelgate.machine import lifetime


def ensure(
    what: str,
    packages: Sequence[str],
    needed: Path,
    *,
    prefix: Path,
    otherwise: str,
    say: Callable[[str], None],
) -> None:
    """Install the packages in `prefix`, unless that folder is complete and has the file `needed`.

    The folder can be copied to a machine with no network. `otherwise` says what a user without
    micromamba can do.
    """
    complete = prefix / "complete"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if complete.exists() and (prefix / needed).exists():
            return
        if not (micromamba := shutil.which("micromamba")):
            raise MachineError(
                f"found no {what}. Put micromamba on the PATH, to have it installed from "
                f"conda-forge; or {otherwise}"
            )
        say(f"installing {what} from conda-forge")
        shutil.rmtree(prefix, ignore_errors=True)
        command = [micromamba, "create", "--yes", "--quiet", "--prefix", str(prefix)]
        done = subprocess.run(
            [*command, "--override-channels", "--channel", "conda-forge", *packages],
            capture_output=True,
            text=True,
            errors="replace",
            preexec_fn=lifetime.die_with_parent,
        )
        if done.returncode:
            raise MachineError(f"micromamba cannot install {what}\n{done.stderr.strip()}")
        complete.touch()
