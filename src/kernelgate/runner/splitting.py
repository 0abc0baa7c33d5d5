"""Divides the cases of a run among its shards."""

import heapq
from collections.abc import Hashable, Iterable, Iterator, Mapping

from kernelgate.runner.isolation.messages import Planned


def split(cases: Mapping[str, Planned], count: int) -> dict[str, int]:
    """Return the shard of each id. It depends on neither the order of the cases nor the machine."""
    loads = [(0, index) for index in range(1, count + 1)]
    shards: dict[str, int] = {}
    for group in sorted(connected(_keys(cases)), key=lambda ids: (-len(ids), min(ids))):
        load, index = loads[0]
        heapq.heapreplace(loads, (load + len(group), index))
        shards |= dict.fromkeys(group, index)
    return shards


def _keys(cases: Mapping[str, Planned]) -> Iterator[tuple[str, str]]:
    """Give a common key to the cases of a kernel, and to a mutant and its unmutated twin."""
    for case_id, case in cases.items():
        yield case_id, case.nodeid
        if case.group:
            yield case_id, f"\0{case.group}"
        if case.mutant and case.mutant.twin:
            yield case_id, case.mutant.twin


def connected(pairs: Iterable[tuple[str, Hashable]]) -> list[set[str]]:
    """Group the names that have a key in common. Each pair is a name and one of its keys."""
    groups: dict[str, set[str]] = {}
    first: dict[Hashable, str] = {}
    for name, key in pairs:
        own = groups.setdefault(name, {name})
        other = groups[first.setdefault(key, name)]
        if own is not other:
            small, large = sorted((own, other), key=len)
            large |= small
            groups |= dict.fromkeys(small, large)
    return list({id(group): group for group in groups.values()}.values())
