"""Joins the shards of a run, and says why they may not add up to one."""

import glob
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernelgate.errors import InputError
from kernelgate.records.model import ROOT, SESSION, Case, Record
from kernelgate.records.outcomes import EVIDENCE, FAILURES, RED, SEVERE, Outcome
from kernelgate.records.reader import read_record
from kernelgate.records.run_differences import differences

#: A sentence names at most this many shards.
_NAMED = 12


def read_shards(name: str) -> Record:
    """A record, or the shards in a folder or under a pattern such as `ENV.shard-*.jsonl`."""
    path = Path(name)
    if path.is_dir():
        paths = files_in(path)
    elif path.exists() or glob.escape(name) == name:
        paths = [path]
    else:
        paths = sorted(map(Path, glob.glob(name)))  # noqa: PTH207
    if not paths:
        raise InputError(f"there is no record in {name}")
    records = [read_record(each) for each in paths]
    if len(envs := sorted({record.run.env for record in records})) > 1:
        raise InputError(f"{name} holds both {envs[0]} and {envs[1]}, and a side is one env")
    for each, record in zip(paths, records, strict=True):
        if len(paths) > 1 and not record.run.shard:
            raise InputError(f"{name} names several records, and {each} is not a shard")
    return join(records)


def files_in(folder: Path) -> list[Path]:
    """The records at any depth, since CI unpacks each job's artefact into its own folder."""
    return sorted([*folder.rglob("*.jsonl"), *folder.rglob("*.jsonl.gz")])


def join(shards: Sequence[Record]) -> Record:
    """Join shards into one record, with its `gaps`. Of two results for a case, keep the worse."""
    if len(shards) == 1 and not shards[0].run.shard:
        return shards[0]
    shards = sorted(shards, key=lambda record: (_has_plan(record), record.run.started))
    results: dict[str, Case] = {}
    for case in (case for record in shards for case in record.results.values()):
        results[case.id] = max(case, results.get(case.id, case), key=_severity)
    cut_off = any(record.cut_off for record in shards)
    return Record(replace(shards[-1].run, shard=None), results, cut_off, tuple(_gaps(shards)))


def own_part(record: Record) -> Record:
    """The record without the cases that its shard leaves to the others."""
    if not (shard := record.run.shard):
        return record
    own = {id: case for id, case in record.results.items() if case.shard in (None, shard.index)}
    return replace(record, results=own)


def mismatches(one: Record, other: Record) -> list[str]:
    """The differences that keep two shards from being one run. Their drivers may differ."""
    found = differences(one.run, replace(other.run, driver=one.run.driver))
    if _count(one) != _count(other):
        found.append(f"the number of shards ({_count(one)} and {_count(other)})")
    elif _split(one) != _split(other):
        found.append("the cases that were collected")
    return found


def _gaps(shards: Sequence[Record]) -> Iterator[str]:
    given = Counter(record.run.shard for record in shards if record.run.shard)
    for count in sorted({shard.count for shard in given}):
        present = {shard.index for shard in given if shard.count == count}
        if missing := [f"{i}/{count}" for i in range(1, count + 1) if i not in present]:
            yield f"{_subject(missing)} missing"
    if repeated := [str(shard) for shard, times in given.items() if times > 1]:
        yield f"{_subject(repeated)} given more than once"
    if not (planned := list(filter(_has_plan, shards))):
        return
    if empty := [str(record.run.shard) for record in shards if not _has_plan(record)]:
        yield f"{_subject(empty)} from a run that collected no case"
    for other in planned[1:]:
        if found := mismatches(planned[0], other):
            pair = f"shards {planned[0].run.shard} and {other.run.shard}"
            yield f"{pair} differ in {'; '.join(found)}"
            return


def _subject(shards: Iterable[str]) -> str:
    names = list(shards)
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    listed = ", ".join(names[:_NAMED]) + more
    return f"shards {listed} are" if len(names) > 1 else f"shard {listed} is"


def _has_plan(record: Record) -> bool:
    return any(case_id not in (ROOT, SESSION) for case_id in record.results)


def _count(record: Record) -> int:
    return record.run.shard.count if record.run.shard else 1


def _split(record: Record) -> dict[str, int]:
    return {
        id: case.shard for id, case in record.results.items() if case.shard and not case.subtest_of
    }


def _severity(case: Case) -> tuple[bool, bool, bool, bool, int]:
    outcome = case.outcome
    ran = outcome is not Outcome.NOT_RUN
    return ran, outcome in SEVERE, outcome in FAILURES, outcome in RED, -EVIDENCE.get(outcome, 0)
