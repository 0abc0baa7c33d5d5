"""Deals the cases of a run out to its shards."""

import heapq
from collections.abc import Mapping

from kernelgate.runner.messages import Planned


def split(cases: Mapping[str, Planned], count: int) -> dict[str, int]:
    """The shard of each id. It depends on neither the order of the cases nor the machine."""
    loads = [(0, index) for index in range(1, count + 1)]
    shards: dict[str, int] = {}
    for bundle in sorted(_bundles(cases), key=lambda ids: (-len(ids), min(ids))):
        load, index = loads[0]
        heapq.heapreplace(loads, (load + len(bundle), index))
        shards |= dict.fromkeys(bundle, index)
    return shards


def _bundles(cases: Mapping[str, Planned]) -> list[list[str]]:
    """The cases of a kernel stay together, and so do a mutant and its twin."""
    leaders: dict[str, str] = {}

    def leader(key: str) -> str:
        while (above := leaders.get(key, key)) != key:
            leaders[key] = leaders.get(above, above)
            key = above
        return key

    for case in cases.values():
        for tie in (case.group and f"\0{case.group}", case.mutant and case.mutant.twin):
            if tie:
                leaders[leader(case.nodeid)] = leader(tie)
    bundles: dict[str, list[str]] = {}
    for case_id, case in cases.items():
        bundles.setdefault(leader(case.nodeid), []).append(case_id)
    return list(bundles.values())
