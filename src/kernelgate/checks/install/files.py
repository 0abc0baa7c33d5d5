"""Holds installed files against the RECORD of their wheel."""

import base64
import csv
import hashlib
from collections import defaultdict
from pathlib import Path

from kernelgate.checks.install.distributions import matching


def changed_files(*patterns: str) -> list[str]:
    """What is missing or altered in the distributions whose names match, one line a file.

    Where several own one path with different contents, one of them must have won every such path.
    """
    problems = []
    claims: dict[Path, dict[str, str]] = defaultdict(dict)
    listed_as = {}
    for name, distribution in matching(patterns).items():
        record = distribution.read_text("RECORD")
        if not record:
            problems.append(f"{name} has no RECORD")
        # `Distribution.files` would leave out the missing ones.
        for entry, digest, *_ in (
            row for row in csv.reader((record or "").splitlines()) if row[1:]
        ):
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
