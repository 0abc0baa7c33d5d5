"""Keeps the machine and its user out of a record, which people commit and send upstream."""

import os
import re
import socket
from pathlib import Path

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
    """An id whose parameters hold a path inside the project is the same in every checkout."""
    if not _ABSOLUTE.search(case_id):  # Few do, and looking for each folder is slow.
        return case_id
    for folder, name in ((root, "."), (Path.home(), "~")):
        if folder != folder.parent:
            case_id = re.sub(rf"(?<![\w.]){re.escape(str(folder))}(?![\w.])", name, case_id)
    return case_id


def scrub(message: str, root: Path) -> str:
    """Paths become relative or lose their folders; URLs, the host and the user are masked."""
    if len(message) > MAX_MESSAGE:
        # Cut at white space: half of a path or a name would no longer be recognised.
        head = re.sub(r"\S{1,200}\Z", "", message[:MAX_MESSAGE])
        message = f"{head} [cut from {len(message)} characters]"
    message = _COLOUR.sub("", message)
    message = _URL.sub("<url>", message)
    message = _HOST_ARGUMENT.sub("host=<host>", message)
    message = _ENVIRONMENT.sub("environ(...)", message)
    message = _FLAG.sub(r"\1 ", message)  # Parts a compiler's flag from its path.
    message = scrub_id(_LIBRARY.sub("", message), root)
    message = _PATH.sub(r".../\1", message)
    user = os.environ.get("USER") or Path.home().name
    for name, mask in ((socket.gethostname(), "<host>"), (user, "<user>")):
        if name not in ("", "root", "localhost"):  # These identify nobody.
            message = re.sub(rf"\b{re.escape(name)}\b", mask, message)
    return message.strip()
