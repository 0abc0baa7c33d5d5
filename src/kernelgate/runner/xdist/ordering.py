"""Decides which cases go to a worker together, and in which order."""

import contextlib
import gzip
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from kernelgate.runner.isolation.messages import Planned

#: Seconds for a group that no record knows: about one compile.
_UNKNOWN_SECONDS = 10.0


def earlier_seconds(records: Iterable[Path]) -> dict[str, float]:
    """Each case's longest time, since a warm cache hides a compile. Used only for ordering."""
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
    """Indices of cases: the groups, longest first, then the rest, then the ungrouped timed ones.

    Neighbours tend to share a kernel or a fixture, so the rest come as one slice for each worker.
    Independent cases share nothing unless they are marked, so each counts as a group.
    """
    groups: dict[str | int, list[int]] = {}
    ungrouped, timed = [], []
    for index, case in enumerate(cases):
        if case.group or (independent and not case.timed):
            groups.setdefault(case.group or index, []).append(index)
        elif case.timed:
            timed.append([index])
        else:
            ungrouped.append(index)

    def cost(group: list[int]) -> float:
        return sum(seconds.get(cases[index].nodeid, 0.0) for index in group) or _UNKNOWN_SECONDS

    longest = sorted(groups.values(), key=cost, reverse=True)
    edges = [len(ungrouped) * part // workers for part in range(workers + 1)]
    slices = (ungrouped[edges[part] : edges[part + 1]] for part in range(workers))
    ordered = [sorted(group, key=lambda index: cases[index].timed) for group in longest]
    return [*ordered, *filter(None, slices), *timed]
