"""Draws a seeded sample of a run's cases."""

import hashlib
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from kernelgate.records.model import Sample, Unit


def draw(ids: Collection[str], sample: Sample) -> tuple[set[str], Sample]:
    """Return the ids to run, and the sample with its counts.

    A hash of each id decides, so every machine and every release draws the same cases, and a larger
    sample contains a smaller one.
    """
    kept, seen = set(), Counter[str]()
    for case_id in sorted(ids, key=lambda each: _rank(each, sample.seed)):
        unit = case_id.partition("::" if sample.per is Unit.FILE else "[")[0]
        seen[unit] += 1
        if seen[unit] <= sample.size:
            kept.add(case_id)
    return kept, replace(sample, drawn=len(kept), among=len(ids))


def _rank(case_id: str, seed: int) -> bytes:
    return hashlib.sha256(f"{seed} {case_id}".encode(errors="backslashreplace")).digest()
