"""Deals the cases of a run out to its shards."""

import heapq
from collections.abc import Iterator, Mapping

from kernelgate.grouping import connected
from kernelgate.runner.messages import Planned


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
