"""Finds installed distributions by name."""

from fnmatch import fnmatchcase
from importlib import metadata

from packaging.utils import canonicalize_name

from kernelgate.case import evidence


def installed() -> dict[str, metadata.Distribution]:
    """By canonical name. Of two with one name, the one that an import would reach."""
    found: dict[str, metadata.Distribution] = {}
    for distribution in metadata.distributions():
        if name := "Name" in distribution.metadata and distribution.name:
            found.setdefault(canonicalize_name(name), distribution)
    return found


def matching(patterns: tuple[str, ...]) -> dict[str, metadata.Distribution]:
    """With nothing to look at, a check would pass: so at least one must match."""
    evidence.attach_install()
    found = {
        name: distribution
        for name, distribution in sorted(installed().items())
        if any(fnmatchcase(name, canonicalize_name(pattern)) for pattern in patterns)
    }
    if not found:
        raise LookupError(f"no installed distribution matches {' or '.join(patterns) or 'nothing'}")
    return found
