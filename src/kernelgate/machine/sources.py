"""The user's own files: which they are, and a digest that changes when they do."""

import functools
import hashlib
import os
import subprocess
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

#: A larger file counts by its size and its time, not by its content.
MAX_READ = 16 * 2**20

_LEFTOVERS = {".git", ".hg", ".hypothesis", ".nox", ".tox", "__pycache__", "node_modules"}
#: A folder with one of these is a virtual env, a conda env or a cache.
_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_BUILD_OUTPUT = ("build", "dist")


def repository_of(folder: Path) -> Path | None:
    """The top of the git checkout that the folder is a part of, unless git ignores it."""
    top = git(folder, "rev-parse", "--show-toplevel")
    ignored = top is not None and git(folder, "check-ignore", str(folder)) is not None
    return Path(top.rstrip("\n")).resolve() if top and not ignored else None


def every_file(root: Path, without: Collection[Path] = ()) -> Iterator[Path]:
    """Those that git ignores too, and through links: a test can read them all the same."""
    seen = set()
    for top, folders, names in os.walk(root, followlinks=True):
        real = Path(top).resolve()
        if real in seen or (top != str(root) and (real in without or _is_marked(real))):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(set(folders) - _LEFTOVERS)
        yield from (Path(top, name) for name in sorted(names) if real / name not in without)


def source_files(root: Path, without: Collection[Path] = ()) -> Iterator[Path]:
    """What a build starts from, without the output of earlier builds."""
    listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listed is None or repository_of(root) != root:
        outputs = [*(root / name for name in _BUILD_OUTPUT), *root.glob("**/*.egg-info")]
        yield from every_file(root, [*without, *outputs])
        return

    @functools.cache
    def is_left_out(path: Path) -> bool:
        own = path in without or path.name == "__pycache__" or _is_marked(path)
        return path != root and (own or is_left_out(path.parent))

    for path in (root / name for name in sorted(set(listed.split("\0")) - {""})):
        if path in without or is_left_out(path.parent):
            continue
        if path.is_dir() and not path.is_symlink():  # A submodule.
            yield from source_files(path, without)
        elif os.path.lexists(path):
            yield path


def digest(files: Iterable[Path], root: Path = Path("/")) -> str:
    """Of their names from `root` on, and their contents."""
    total = hashlib.sha256()
    for file in files:
        total.update(os.fsencode(file.relative_to(root)) + b"\0" + _content(file))
    return total.hexdigest()


def _is_marked(folder: Path) -> bool:
    return any(os.path.lexists(folder / mark) for mark in _MARKS)


def _content(file: Path) -> bytes:
    if file.is_dir():  # A link.
        return digest(every_file(file), file).encode()
    try:
        status = file.stat()
        if file.is_file() and status.st_size <= MAX_READ:
            return hashlib.sha256(file.read_bytes()).digest()
        return f"{status.st_size} {status.st_mtime_ns}".encode()
    except OSError:  # A test could not read it either.
        return b""


def git(folder: Path, *arguments: str) -> str | None:
    """What it prints; None where it fails or is not installed."""
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True)
    except OSError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout)
