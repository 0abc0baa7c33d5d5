"""Which cases go to a worker together, and which first."""

import contextlib
import gzip
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from kernelgate.runner.isolation.messages import Planned

#: Seconds for a group that no record knows: about one compile.
_UNKNOWN = 10.0


def earlier_seconds(records: Iterable[Path]) -> dict[str, float]:
    """Each case's longest time, since a warm cache hides a compile. It is a hint and no more."""
    longest: dict[str, float] = {}
    for path in records:
        opener = gzip.open if path.suffix == ".gz" else open
        unreadable = (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError)
        with contextlib.suppress(*unreadable), opener(path, "rt") as lines:
            for line in map(json.loads, lines):
                if seconds := line.get("seconds"):
                    busy = seconds.get("compile", 0.0) + seconds.get("launch", 0.0)
                    longest[line["id"]] = max(busy, longest.get(line["id"], 0.0))
    return longest


def units(
    cases: Sequence[Planned], seconds: Mapping[str, float], workers: int, *, independent: bool
) -> list[list[int]]:
    """Indices of cases: the groups, longest first, then the rest, then what is only timed.

    Neighbours tend to share a kernel or a fixture, so the rest come as one stretch for each worker.
    Independent cases share nothing unless they are marked, so each counts as a group.
    """
    groups: dict[str | int, list[int]] = {}
    loose, timed = [], []
    for index, case in enumerate(cases):
        if case.group or (independent and not case.timed):
            groups.setdefault(case.group or index, []).append(index)
        elif case.timed:
            timed.append([index])
        else:
            loose.append(index)

    def cost(group: list[int]) -> float:
        return sum(seconds.get(cases[index].nodeid, 0.0) for index in group) or _UNKNOWN

    longest = sorted(groups.values(), key=cost, reverse=True)
    edges = [len(loose) * part // workers for part in range(workers + 1)]
    stretches = (loose[edges[part] : edges[part + 1]] for part in range(workers))
    ordered = [sorted(group, key=lambda index: cases[index].timed) for group in longest]
    return [*ordered, *filter(None, stretches), *timed]
