"""Checks that the copy of a toolchain which this process has imported is the installed one."""

import functools
import json
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from kernelgate.machine.manifest import read_manifest
from kernelgate.records.scrub import scrub
from kernelgate.toolchains.patching import Hooks

#: The import path before any conftest has changed it. The record's versions are read from it.
_PATH = tuple(sys.path)


def unpinned_copy(hooks: Hooks) -> str | None:
    """The folder of the imported copy, if an installed one exists and this is another."""
    for module in hooks.modules:
        file = getattr(sys.modules.get(module), "__file__", None)
        if file and not _is_installed(file, hooks.distributions):
            return scrub(str(Path(file).parent), Path.cwd())
    return None


@functools.cache
def _is_installed(file: str, patterns: tuple[str, ...]) -> bool:
    installed = list(_distributions(patterns))
    return not installed or any(_holds(each, Path(file)) for each in installed)


def _distributions(patterns: tuple[str, ...]) -> Iterator[metadata.Distribution]:
    """The first of each name. In one of our envs, only those that the env has or shares."""
    prefix, seen = Path(sys.prefix), set()
    env = prefix.parent if read_manifest(prefix) else Path("/")
    for folder in (Path(each).absolute() for each in _PATH):
        for info in folder.glob("*.*-info") if folder.is_relative_to(env) else ():
            name = canonicalize_name(info.stem.partition("-")[0])
            if name not in seen and any(fnmatchcase(name, pattern) for pattern in patterns):
                seen.add(name)
                yield metadata.Distribution.at(info)


def _holds(distribution: metadata.Distribution, file: Path) -> bool:
    """By its list of files, since another package may carry a copy inside site-packages."""
    real, root = file.resolve(), Path(str(distribution.locate_file("")))
    source = json.loads(distribution.read_text("direct_url.json") or "{}")
    if source.get("dir_info", {}).get("editable"):
        return real.is_relative_to(Path(unquote(urlsplit(source["url"]).path)).resolve())
    if not (listing := distribution.read_text("RECORD")):
        return real.is_relative_to(root.resolve())
    entries = (line.partition(",")[0] for line in listing.splitlines())
    tail = f"{file.parent.name}/{file.name}"
    return any((root / entry).resolve() == real for entry in entries if entry.endswith(tail))
