"""A digest of the tests' sources, which is the same in every checkout of them."""

import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from kernelgate import PACKAGE
from kernelgate.machine.manifest import read_manifest
from kernelgate.machine.sources import digest

#: Beyond this many files and folders there is no digest, since every run pays for the search.
MAX_ENTRIES = 20_000

_SUFFIXES = (".py", ".cu", ".cuh", ".c", ".cc", ".cpp", ".h", ".hpp", ".inl", ".hip", ".ptx")
_CONFIGURATION = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_PROJECT = ("pyproject.toml", "setup.py", ".git")
_LEFTOVERS = {"__pycache__", "node_modules", "site-packages", "build", "dist"}
_ENVS_AND_CACHES = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}


def source_digest(here: Path, arguments: Sequence[str]) -> str | None:
    """Of kernelgate, the project around each of pytest's paths, and the PYTHONPATH."""
    seen: set[Path] = set()
    cache = _own_cache()
    digests, left = [], MAX_ENTRIES
    for top in _tops(here.resolve(), arguments, seen):
        entries = list(islice(_entries(top, seen, cache), left + 1))
        if (left := left - len(entries)) < 0:
            return None
        if files := [Path(folder, name) for folder, name in entries if _is_source(name)]:
            digests.append(digest(files, top))
    return hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()[:16]


def _tops(here: Path, arguments: Sequence[str], seen: set[Path]) -> Iterator[Path]:
    yield PACKAGE.resolve()
    paths = [(here / each.partition("::")[0]).resolve() for each in arguments or ["."]]
    for folder in sorted({p if p.is_dir() else p.parent for p in paths if p.exists()}):
        if folder not in seen:
            above = (folder, *folder.parents)
            marked = (f for f in above if any(os.path.lexists(f / name) for name in _PROJECT))
            yield next(marked, here if here in above else folder)
            yield folder  # It may be one that the search of its project leaves out.
    imported = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    yield from ((here / folder).resolve() for folder in imported)


def _own_cache() -> set[Path]:
    """That of the envs, where toolchains leave the sources that they generate."""
    prefix = Path(sys.prefix).resolve()
    return set(prefix.parents[1:3]) if read_manifest(prefix) else set()


def _entries(top: Path, seen: set[Path], cache: set[Path]) -> Iterator[tuple[str, str]]:
    for folder, folders, names in os.walk(top, followlinks=True):
        real = Path(folder).resolve()
        left_out = real in cache or _is_left_out(Path(folder).name, {*folders, *names})
        if real in seen or (left_out and real != top):
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield from ((folder, name) for name in ["", *sorted(names)])


def _is_left_out(name: str, contents: set[str]) -> bool:
    leftover = name in _LEFTOVERS and "__init__.py" not in contents
    return name.startswith(".") or leftover or bool(contents & _ENVS_AND_CACHES)


def _is_source(name: str) -> bool:
    return name.endswith(_SUFFIXES) or name in _CONFIGURATION
