"""Writing a record line by line, so that a killed run keeps what it had."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from kernelgate import schema
from kernelgate.errors import InputError
from kernelgate.records.model import FORMAT, Case, Record, Run
from kernelgate.records.plan import PlanLine


class RecordWriter:
    """Replaces an earlier record at `path`, but no other file."""

    def __init__(self, path: Path, run: Run) -> None:
        self._run = run
        self._results: dict[str, Case] = {}
        if path.suffix == ".gz":
            raise InputError(f"{path}: a record is written as plain text; gzip it afterwards")
        try:
            if path.is_file() and not is_replaceable(path):
                raise InputError(f"{path} exists and is not a record, so it is left as it is")
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("w", encoding="utf-8")
            self._write({"type": "run", "format": FORMAT, **schema.dump(run)})
        except OSError as error:
            raise InputError(f"cannot write the record {path}: {error.strerror}") from None

    @classmethod
    def continuing(cls, path: Path, run: Run, plan: PlanLine, cases: Iterable[Case]) -> Self:
        """The record at `path` is replaced in one step, once all of `cases` are written again."""
        path = path.resolve()
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            writer = cls(draft, run)
            writer.plan(plan)
            for case in cases:
                writer.add(case)
            draft.chmod(path.stat().st_mode)
            draft.replace(path)
        except OSError as error:
            raise InputError(f"cannot write the record {path}: {error.strerror}") from None
        finally:
            draft.unlink(missing_ok=True)
        return writer

    @property
    def record(self) -> Record:
        """What has been written so far."""
        return Record(self._run, self._results)

    def plan(self, plan: PlanLine) -> None:
        self._results |= plan.not_run()
        self._write({"type": "plan", **schema.dump(plan)})

    def add(self, case: Case) -> None:
        self._results[case.id] = case
        self._write({"type": "case", **schema.dump(case)})

    def close(self) -> None:
        self._file.close()

    def _write(self, line: dict[str, object]) -> None:
        self._file.write(json.dumps(line) + "\n")
        self._file.flush()


def is_replaceable(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(64)
    return not start.strip() or b'{"type": "run"' in start
