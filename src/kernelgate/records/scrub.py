"""Keeps the machine and its user out of a record, which people commit and send upstream."""

import os
import re
import socket
import tempfile
from pathlib import Path

from kernelgate.records.folders import USER_HOME, machine_temp, user_home
from kernelgate.records.secrets import mask, mask_id

MAX_MESSAGE = 4000

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_URL = re.compile(r"\b[a-z][a-z0-9+]{1,15}://[^\s'\"<>]+")
_HOST_ARGUMENT = re.compile(r"\bhost='[^']*'")
_FLAG = re.compile(r"(?<!\S)(-[IL]|-isystem)(?=/)")
_LIBRARY = re.compile(r"(?<![\w.])/[^\s'\":]*/(?:site|dist)-packages/")
_ABSOLUTE = re.compile(r"(?<![\w.])/")
_PATH = re.compile(r"(?<![\w.)\]>~/])/(?:[\w.@+~-]+/)+([\w.@+~-]*)")
_ENVIRONMENT = re.compile(r"environ\(\{.*")


def scrub_id(case_id: str, root: Path) -> str:
    """Mask secrets, and make an id that holds a path the same in every checkout and env."""
    return mask_id(_without_folders(case_id, root))


def _without_folders(text: str, root: Path) -> str:
    if not _ABSOLUTE.search(text):  # Few ids have one, and looking for each folder is slow.
        return text
    folders = [(root, "."), (user_home(), "~")]
    if USER_HOME in os.environ:  # The env's folders come first, since they may lie in the others.
        folders[:0] = [(Path.home(), "~"), (Path(tempfile.gettempdir()), str(machine_temp()))]
    for folder, name in folders:
        if folder != folder.parent:
            text = re.sub(rf"(?<![\w.]){re.escape(str(folder))}(?![\w.])", name, text)
    return text


def scrub(message: str, root: Path) -> str:
    """Paths become relative or lose their folders; secrets, URLs, host and user are masked."""
    if len(message) > MAX_MESSAGE:
        # Cut at white space: half of a path or a name would no longer be recognised.
        head = re.sub(r"\S{1,200}\Z", "", message[:MAX_MESSAGE])
        message = f"{head} [cut from {len(message)} characters]"
    message = _COLOUR.sub("", message)
    message = _URL.sub("<url>", message)
    message = _HOST_ARGUMENT.sub("host=<host>", message)
    message = mask(_ENVIRONMENT.sub("environ(...)", message))
    message = _FLAG.sub(r"\1 ", message)  # Separates a compiler's flag from its path.
    message = _without_folders(_LIBRARY.sub("", message), root)
    message = _PATH.sub(r".../\1", message)
    user = os.environ.get("USER") or user_home().name
    for name, placeholder in ((socket.gethostname(), "<host>"), (user, "<user>")):
        if name not in ("", "root", "localhost"):  # These identify nobody.
            message = re.sub(rf"\b{re.escape(name)}\b", placeholder, message)
    return message.strip()
