"""Caches builds in folders named by their inputs, which can be copied to another machine."""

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

#: In each entry, the file that lists the digests of the others.
_DIGESTS = "seal.json"


def cache_folder(shared: Path | None = None) -> Path:
    default = (shared or Path.home() / ".cache" / "kernelgate") / "builds"
    return Path(os.environ.get(VARIABLE) or default).expanduser().absolute()


def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def tree_digest(folder: Path) -> str:
    """A digest of the files' relative names and contents."""
    files = (
        Path(top, name) for top, _, names in os.walk(folder, followlinks=True) for name in names
    )
    listing = sorted((str(file.relative_to(folder)), digest_of(file)) for file in files)
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def is_whole(entry: Path) -> bool:
    """Whether the entry's files are all unchanged, which an interrupted copy's are not."""
    try:
        digests = json.loads((entry / _DIGESTS).read_bytes())
        return all(digest_of(entry / name) == digest for name, digest in digests.items())
    except (FileNotFoundError, ValueError):
        return False


def fill(entry: Path, make: Callable[[Path], None]) -> None:
    """Create the entry atomically with `make`, unless another process has just done so."""
    from filelock import FileLock  # Slow to import, and every command imports this module.

    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{entry}.lock"):
        if is_whole(entry):
            return
        for leftover in entry.parent.glob(f"{entry.name}.*.partial"):
            shutil.rmtree(leftover, ignore_errors=True)
        # A name of its own, since the compiler of a killed writer may still be writing.
        partial = Path(tempfile.mkdtemp(".partial", f"{entry.name}.", entry.parent))
        try:
            make(partial)
            digests = {file.name: digest_of(file) for file in partial.iterdir()}
            (partial / _DIGESTS).write_text(json.dumps(digests))
            partial.chmod(0o755)
            shutil.rmtree(entry, ignore_errors=True)
            partial.rename(entry)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
