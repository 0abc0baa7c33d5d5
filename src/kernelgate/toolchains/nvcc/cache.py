"""Folders of build results, named by their ingredients. They can be copied to another machine."""

import functools
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

#: Names the cache's folder.
VARIABLE = "KERNELGATE_BUILDS"

_SEAL = "seal.json"


def cache_folder(shared: Path | None = None) -> Path:
    default = (shared or Path.home() / ".cache" / "kernelgate") / "builds"
    return Path(os.environ.get(VARIABLE) or default).expanduser().absolute()


def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def tree_digest(folder: Path) -> str:
    """Of the names and contents of all files, wherever the folder lies."""
    files = (
        Path(top, name) for top, _, names in os.walk(folder, followlinks=True) for name in names
    )
    listing = sorted((str(file.relative_to(folder)), digest_of(file)) for file in files)
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def is_whole(entry: Path) -> bool:
    """Whether it is as it was made, and not the remains of an interrupted copy."""
    try:
        seal = json.loads((entry / _SEAL).read_bytes())
        return all(digest_of(entry / name) == digest for name, digest in seal.items())
    except (FileNotFoundError, ValueError):
        return False


def fill(entry: Path, make: Callable[[Path], None]) -> None:
    """Have `make` write the entry's files, unless another process does. It appears all at once."""
    from filelock import FileLock  # Slow to import, and every command imports this module.

    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{entry}.lock"):
        if is_whole(entry):
            return
        for remains in entry.parent.glob(f"{entry.name}.*.partial"):
            shutil.rmtree(remains, ignore_errors=True)
        # A name of its own, since the compiler of a killed writer may still be writing.
        partial = Path(tempfile.mkdtemp(".partial", f"{entry.name}.", entry.parent))
        try:
            make(partial)
            seal = {file.name: digest_of(file) for file in partial.iterdir()}
            (partial / _SEAL).write_text(json.dumps(seal))
            partial.chmod(0o755)
            shutil.rmtree(entry, ignore_errors=True)
            partial.rename(entry)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
