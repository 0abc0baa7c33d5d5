"""Deals the cases of a run out to its shards."""

import heapq
from collections.abc import Hashable, Iterable, Iterator, Mapping

from kernelgate.runner.isolation.messages import Planned


def split(cases: Mapping[str, Planned], count: int) -> dict[str, int]:
    """The shard of each id. It depends on neither the order of the cases nor the machine."""
    loads = [(0, index) for index in range(1, count + 1)]
    shards: dict[str, int] = {}
    for bundle in sorted(connected(_ties(cases)), key=lambda ids: (-len(ids), min(ids))):
        load, index = loads[0]
        heapq.heapreplace(loads, (load + len(bundle), index))
        shards |= dict.fromkeys(bundle, index)
    return shards


def _ties(cases: Mapping[str, Planned]) -> Iterator[tuple[str, str]]:
    """The cases of a kernel stay together, and so do a mutant and its twin."""
    for case_id, case in cases.items():
        yield case_id, case.nodeid
        if case.group:
            yield case_id, f"\0{case.group}"
        if case.mutant and case.mutant.twin:
            yield case_id, case.mutant.twin


def connected(ties: Iterable[tuple[str, Hashable]]) -> list[set[str]]:
    """Each pair is a name and one of its ties. Names with a tie in common share a group."""
    groups: dict[str, set[str]] = {}
    first: dict[Hashable, str] = {}
    for name, tie in ties:
        own = groups.setdefault(name, {name})
        other = groups[first.setdefault(tie, name)]
        if own is not other:
            small, large = sorted((own, other), key=len)
            large |= small
            groups |= dict.fromkeys(small, large)
    return list({id(group): group for group in groups.values()}.values())
