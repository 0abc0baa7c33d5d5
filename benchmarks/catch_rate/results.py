"""Reads back what a session left: its record, and the errors of its plain cases."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from benchmarks.catch_rate.inventory import Planted, suite_of
from benchmarks.catch_rate.rules import Errors
from benchmarks.catch_rate.ways import Way
from kernelgate.case.marks import MUTANT_PARAMETER
from kernelgate.errors import InputError
from kernelgate.records import Case, Record, read_record, schema

_ID = re.compile(rf"(?P<file>.+?)::.*\b{MUTANT_PARAMETER}=(?P<name>\w+).*\bway=(?P<way>\w+)")


@dataclass(frozen=True)
class Trial:
    """One case of a mutant, run in one way, beside its twin."""

    planted: Planted
    way: Way
    mutant: Case
    twin: Case
    errors: tuple[Errors, ...]
    twin_errors: tuple[Errors, ...]


@dataclass(frozen=True)
class Session:
    record: Record
    errors: Mapping[str, tuple[Errors, ...]]

    def trials(self) -> Iterator[Trial]:
        for case in self.record.mutants:
            assert case.mutant
            parts, twin = _ID.match(case.id), self.record.find(case.mutant.twin)
            if not (parts and twin):
                raise InputError(f"{case.id} is not a case of this benchmark")
            planted = Planted(suite_of(PurePosixPath(parts["file"])), parts["name"])
            errors = (self.errors.get(each.id, ()) for each in (case, twin))
            yield Trial(planted, Way(parts["way"]), case, twin, *errors)


def errors_file(folder: Path, env: str) -> Path:
    return folder / f"{env}.errors"


def read_session(folder: Path, env: str) -> Session:
    record, path = read_record(folder / f"{env}.jsonl"), errors_file(folder, env)
    try:
        lines = [json.loads(line) for line in path.read_text().splitlines()]
        errors = {
            each["id"]: tuple(schema.load(Errors, e) for e in each["errors"]) for each in lines
        }
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None
    return Session(record, errors)
