"""Compares each record with the earlier records of its env on the same hardware."""

from collections.abc import Iterator
from dataclasses import dataclass

from kernelgate.gate import Change, classify
from kernelgate.gate.packages import Moved, moved_packages
from kernelgate.records import Case, Record
from kernelgate.records.outcomes import Outcome
from kernelgate.records.shards import own_part
from kernelgate.report.data import ReportData


@dataclass(frozen=True)
class OutcomeChange:
    before: Case
    after: Case
    change: Change


@dataclass(frozen=True)
class HistoryEntry:
    record: Record
    #: The index in `ReportData.records` of the env's record before this one.
    previous: int | None
    #: The number of its cases that also have a result in an earlier record.
    repeated: int
    changes: tuple[OutcomeChange, ...]
    packages: tuple[Moved, ...]
    #: The suites whose sources changed since the env's earlier records.
    changed_suites: tuple[str, ...]
    suites: tuple[str, ...]


def history(data: ReportData) -> Iterator[HistoryEntry]:
    """One entry for each of `data.records`. A new patch release continues its env's history."""
    latest: dict[object, tuple[int | None, dict[str, Case], dict[str, str | None]]] = {}
    for at, record in enumerate(map(own_part, data.records)):
        run = record.run
        key = run.env, run.arch, run.target, run.sanitizer
        previous, earlier, digests = latest.get(key, (None, {}, {}))
        finished = {case.id: case for case in record.cases if case.outcome is not Outcome.NOT_RUN}
        repeated = [(earlier[id], case) for id, case in finished.items() if id in earlier]
        changes = tuple(
            OutcomeChange(old, new, classify(old.outcome, new.outcome))
            for old, new in repeated
            if old.outcome is not new.outcome
        )
        names = sorted({data.suite_of[case_id] for case_id in record.results})
        now = {suite: (run.suites or {}).get(suite) for suite in names}
        changed = tuple(suite for suite in now if digests.get(suite, now[suite]) != now[suite])
        moved = () if previous is None else moved_packages(data.records[previous].run, run)
        yield HistoryEntry(
            record, previous, len(repeated), changes, tuple(moved), changed, tuple(names)
        )
        latest[key] = at, earlier | finished, digests | now
