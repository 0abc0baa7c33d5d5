"""Checks installed distributions against their own metadata: their files and requirements."""

import base64
import csv
import hashlib
from collections import defaultdict
from fnmatch import fnmatchcase
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from kernelgate.case import evidence


def changed_files(*patterns: str) -> list[str]:
    """List the missing or altered files of the distributions whose names match.

    Where several list one path with different contents, all such files must come from one of them.
    """
    problems = []
    claims: dict[Path, dict[str, str]] = defaultdict(dict)
    listed_as = {}
    for name, distribution in _matching(patterns).items():
        record = distribution.read_text("RECORD")
        if not record:
            problems.append(f"{name} has no RECORD")
        rows = csv.reader((record or "").splitlines())  # `Distribution.files` omits missing files.
        for entry, digest, *_ in (row for row in rows if row[1:]):
            if digest:
                path = Path(str(distribution.locate_file(entry)))
                claims[path][name], listed_as[path] = digest, entry
    losses: dict[str, tuple[str, set[str]]] = {}
    for path, owners in claims.items():
        if not path.is_file():
            problems.append(f"{listed_as[path]} of {' and '.join(owners)} is missing")
            continue
        actual = {_digest(path, kind) for kind in {d.partition("=")[0] for d in owners.values()}}
        winners = {name for name, digest in owners.items() if digest in actual}
        if not winners:
            problems.append(f"{listed_as[path]} differs from the RECORD of {' and '.join(owners)}")
        elif losers := owners.keys() - winners:
            for loser in losers:
                losses.setdefault(loser, (listed_as[path], set()))[1].update(winners)
    mixed = {name: entry for name, (entry, winners) in losses.items() if winners <= losses.keys()}
    return problems + [
        f"{entry} of {name} is overwritten, and so are files of the one that overwrote it"
        for name, entry in sorted(mixed.items())
    ]


def _digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, algorithm).digest()
    return f"{algorithm}={base64.urlsafe_b64encode(digest).decode().rstrip('=')}"


def unmet_requirements(*patterns: str) -> list[str]:
    """List the unmet requirements of the distributions whose names match, apart from extras."""
    present, problems = _installed(), []
    for name, distribution in _matching(patterns).items():
        for text in distribution.requires or ():
            try:
                requirement = Requirement(text)
            except InvalidRequirement:
                problems.append(f"{name} declares a requirement that cannot be read: {text}")
                continue
            if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
                continue
            found = present.get(canonicalize_name(requirement.name))
            if not (found and _admits(requirement, found.version)):
                has = f"{found.version} is installed" if found else "it is not installed"
                wanted = f"{requirement.name}{requirement.specifier}"
                problems.append(f"{name} {distribution.version} needs {wanted}, and {has}")
    return problems


def _admits(requirement: Requirement, version: str) -> bool:
    try:
        return requirement.specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return not requirement.specifier


def _installed() -> dict[str, metadata.Distribution]:
    """The distributions by canonical name. Of two with one name, an import finds the first."""
    found: dict[str, metadata.Distribution] = {}
    for distribution in metadata.distributions():
        if name := "Name" in distribution.metadata and distribution.name:
            found.setdefault(canonicalize_name(name), distribution)
    return found


def _matching(patterns: tuple[str, ...]) -> dict[str, metadata.Distribution]:
    """Raises LookupError if none matches, since the check would otherwise pass unseen."""
    evidence.attach_install()
    found = {
        name: distribution
        for name, distribution in sorted(_installed().items())
        if any(fnmatchcase(name, canonicalize_name(pattern)) for pattern in patterns)
    }
    if not found:
        raise LookupError(f"no installed distribution matches {' or '.join(patterns) or 'nothing'}")
    return found
