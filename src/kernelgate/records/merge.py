"""Joins the records of one env that cover different suites or shards."""

from collections import defaultdict
from collections.abc import Iterable

from kernelgate.records.model import Record, enclosing


def merge(records: Iterable[Record]) -> list[Record]:
    """One record for each env, toolchain build and target. The newest result of a case stands."""
    groups = defaultdict(list)
    for record in sorted(records, key=lambda record: record.run.started):
        run = record.run
        groups[run.env, run.toolchain, run.arch, run.target].append(record)
    return [_join(group) for group in groups.values()]


def _join(oldest_first: list[Record]) -> Record:
    merged = oldest_first[0]
    for newer in oldest_first[1:]:
        collected = {scope for case_id in newer.results for scope in enclosing(case_id)}
        kept = {
            case_id: case
            for case_id, case in merged.results.items()
            if case_id not in collected and not newer.find(case_id)
        }
        merged = Record(newer.run, kept | dict(newer.results), merged.cut_off or newer.cut_off)
    return merged
