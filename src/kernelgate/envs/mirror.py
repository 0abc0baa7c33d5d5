"""Lends the machine's packages to an env, except those that are under test.

A toolchain that the machine has too must neither satisfy the pin nor be imported in its place,
so the env sees folders of links with those packages left out.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name


def mirror(sites: Sequence[str], folder: Path, hidden: Sequence[str]) -> list[Path]:
    """`folder` must lie outside the venv: pip uninstalls what is inside, straight through links."""
    mirrors = []
    for number, site in enumerate(map(Path, sites)):
        left_out = _entries_of(site, hidden)
        mirrors.append(copy := folder / str(number))
        copy.mkdir(parents=True)
        for entry in site.iterdir():
            if entry.name not in left_out:
                (copy / entry.name).symlink_to(entry)
    return mirrors


def _entries_of(site: Path, patterns: Sequence[str]) -> set[str]:
    entries = set()
    for info in site.glob("*.dist-info"):
        name = canonicalize_name(info.name.partition("-")[0])
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            entries.add(info.name)
            entries.update(file.parts[0] for file in metadata.Distribution.at(info).files or ())
    return entries
