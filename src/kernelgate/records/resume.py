"""Finds the results to keep from an interrupted record, and checks that this run may finish it."""

from collections.abc import Mapping
from pathlib import Path

from kernelgate.errors import InputError
from kernelgate.records.model import SESSION, Case, Record, Run, enclosing
from kernelgate.records.outcomes import NO_ANSWER, Outcome
from kernelgate.records.reader import read_record
from kernelgate.records.run_differences import differences
from kernelgate.records.writer import is_replaceable


def read_interrupted(path: Path) -> Record | None:
    """The record to resume, or None if it has no result to keep and the run starts over."""
    try:
        if not path.is_file() or path.suffix == ".gz":  # The writer refuses the latter.
            return None
        with path.open("rb") as file:
            if not file.readline().endswith(b"\n") and is_replaceable(path):
                return None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    record = read_record(path)
    return record if any(not case.scope for case in answered(record)) else None


def answered(record: Record) -> list[Case]:
    """The results to keep. A case with a `machine-error` is run again, with all its subtests."""
    done = {id for id, case in record.results.items() if case.outcome not in NO_ANSWER}
    return [case for case in record.results.values() if (case.subtest_of or case.id) in done]


def check_run(path: Path, earlier: Run, now: Run) -> None:
    found = differences(earlier, now)
    if earlier.shard != now.shard:
        found.append(f"the shard ({earlier.shard or 'none'} and {now.shard or 'none'})")
    if not earlier.sources:
        raise _refusal(path, "it has no digest of the tests' sources to check")
    if found:
        raise _refusal(path, f"it and this run differ in {'; '.join(found)}")


def check_plan(path: Path, earlier: Record, planned: Mapping[str, Case]) -> None:
    # A module that was flaky on import is listed beside its cases, in that one run.
    around = {scope for case_id in planned for scope in enclosing(case_id)}
    flaky = {id for id, case in earlier.results.items() if case.outcome is Outcome.FLAKY}
    now = {id: case.shard for id, case in planned.items() if id not in around}
    unplanned = {SESSION, *(around & flaky)}
    then = {
        id: case.shard
        for id, case in earlier.results.items()
        if id not in unplanned and not case.subtest_of
    }
    if gone := then.keys() - now.keys():
        raise _refusal(path, f"it lists {min(gone)}, which this run has not selected")
    if new := now.keys() - then.keys():
        raise _refusal(path, f"it does not list {min(new)}, which this run has selected")
    if now != then:
        raise _refusal(path, "its cases were split among the shards in another way")


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(f"cannot resume {path}: {reason}. It is left as it was")
