"""Runs git, on a machine that may not have it."""

import os
import subprocess
from pathlib import Path


def run(folder: Path, *arguments: str) -> str | None:
    """Git's output in `folder`, or None if git fails or is not installed."""
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True)
    except OSError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout)


def repository_of(folder: Path) -> Path | None:
    """The top of the checkout that holds the folder. None if git ignores the folder."""
    top = run(folder, "rev-parse", "--show-toplevel")
    ignored = top is not None and run(folder, "check-ignore", str(folder)) is not None
    return Path(top.rstrip("\n")).resolve() if top and not ignored else None
