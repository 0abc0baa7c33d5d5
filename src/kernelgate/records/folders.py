"""The user's real home and the machine's temporary folder, as seen from inside an env."""

import os
import tempfile
from pathlib import Path

#: Inside an env, whose HOME and TMPDIR are its own, these name the user's and the machine's.
USER_HOME, MACHINE_TEMP = "KERNELGATE_USER_HOME", "KERNELGATE_MACHINE_TEMP"


def user_home() -> Path:
    return Path(os.environ.get(USER_HOME) or Path.home())


def machine_temp() -> Path:
    """The temporary folder that all runs on this machine share."""
    return Path(os.environ.get(MACHINE_TEMP) or tempfile.gettempdir())
