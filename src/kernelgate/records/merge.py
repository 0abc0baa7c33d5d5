"""Joins the records of one env that cover different suites or shards."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from kernelgate.records import shards
from kernelgate.records.model import SESSION, Case, Record, Run, enclosing
from kernelgate.records.outcomes import RED, Outcome
from kernelgate.records.run_differences import differences


def merge(records: Iterable[Record]) -> list[Record]:
    """One record for each env, toolchain build and target. The newest result of a case stands."""
    groups = defaultdict(list)
    for record in sorted(_whole_runs(records), key=lambda record: record.run.started):
        groups[merge_key(record.run)].append(record)
    return [_join(group) for group in groups.values()]


def merge_key(run: Run) -> Hashable:
    """A key that is equal for the records that are merged into one."""
    return run.env, run.toolchain, run.arch, run.target, run.sanitizer


def _whole_runs(records: Iterable[Record]) -> Iterator[Record]:
    """Join each run's shards. Of a shard that was run again, only the newest record counts."""
    runs: list[dict[int, Record]] = []
    for record in sorted(records, key=lambda record: record.run.started):
        if not (shard := record.run.shard):
            yield record
            continue
        fitting = (run for run in runs if not shards.mismatches(next(iter(run.values())), record))
        if (run := next(fitting, None)) is None:
            runs.append(run := {})
        run[shard.index] = record
    yield from (shards.join(list(run.values())) for run in runs)


def _join(oldest_first: list[Record]) -> Record:
    merged = oldest_first[0]
    for newer in oldest_first[1:]:
        collected = {scope for case_id in newer.results for scope in enclosing(case_id)}
        kept = {
            case_id: case
            for case_id, case in merged.results.items()
            if case_id not in collected and not newer.find(case.subtest_of or case_id)
        }
        if kept.keys() == {SESSION} and not newer.gaps:  # All of its cases have been run again.
            kept = {}
        gaps = [*(merged.gaps if kept else ()), *newer.gaps]
        results = kept | dict(newer.results)
        if newer.gaps:
            # A missing shard hides no failure, and an earlier pass counts only from an equal run.
            if differing := differences(merged.run, newer.run):
                gaps.append(f"an earlier record differs in {'; '.join(differing)}")
            for case in merged.results.values():
                if _is_missing(results.get(case.id)) and (not differing or case.outcome in RED):
                    results[case.id] = case
            for case in merged.results.values():
                if (test := case.subtest_of) and results.get(test) is merged.results.get(test):
                    results[case.id] = case
        cut_off = merged.cut_off or newer.cut_off
        merged = Record(newer.run, results, cut_off, tuple(dict.fromkeys(gaps)))
    return merged


def _is_missing(case: Case | None) -> bool:
    return bool(case and case.shard and case.outcome is Outcome.NOT_RUN)
