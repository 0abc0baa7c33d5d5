"""Writes a record line by line, so that a killed run keeps its results."""

import errno
import fcntl
import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Self

from kernelgate.errors import InputError, MachineError
from kernelgate.records import schema
from kernelgate.records.model import FORMAT, Case, PlanLine, Record, Run
from kernelgate.records.secrets import selectable

#: Errors of the disk. Any other error in opening a record means a bad path.
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


class RecordWriter:
    """Replaces an earlier record at `path`, but no other file.

    A path that cannot be used is an InputError, and a write that fails is a MachineError.
    """

    def __init__(self, path: Path, run: Run) -> None:
        self._path, self._run = path, run
        self._failure: MachineError | None = None
        self._results: dict[str, Case] = {}
        if path.suffix == ".gz":
            raise InputError(f"{path}: a record is written as plain text; gzip it afterwards")
        try:
            if path.is_file() and not is_replaceable(path):
                raise InputError(f"{path} exists and is not a record, so it is left as it is")
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("ab", buffering=0)
            if path.is_file():
                self._lock_and_empty()
        except OSError as error:
            kind = MachineError if error.errno in _DISK_ERRORS else InputError
            raise kind(_cannot_write(path, error)) from None
        self._write({"type": "run", "format": FORMAT, **schema.dump(run)})

    def _lock_and_empty(self) -> None:
        """Empty the file, unless another run is still writing it."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise InputError(f"another run is writing {self._path}; name another file") from None
        self._file.truncate(0)

    @classmethod
    def continuing(cls, path: Path, run: Run, plan: PlanLine, cases: Iterable[Case]) -> Self:
        """Resume a record. The file is replaced in one step, once `cases` are written again."""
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
            raise MachineError(_cannot_write(path, error)) from None
        finally:
            draft.unlink(missing_ok=True)
        writer._path = path
        return writer

    @property
    def record(self) -> Record:
        """The results that have been written so far."""
        return Record(self._run, self._results)

    def plan(self, plan: PlanLine) -> None:
        self._run = replace(self._run, sample=plan.sample)
        self._results |= plan.not_run()
        self._write({"type": "plan", **schema.dump(plan)})

    def add(self, case: Case) -> None:
        if case.rerun:
            case = replace(case, rerun=selectable(case.rerun))
        self._results[case.id] = case
        self._write({"type": "case", **schema.dump(case)})

    def close(self) -> None:
        try:
            self._file.close()
        except OSError as error:  # A network file system reports a full disk this late.
            raise MachineError(_cannot_write(self._path, error)) from None

    def _write(self, line: dict[str, object]) -> None:
        """Write a line, unless a write has failed: only the last line may be cut off."""
        data = f"{json.dumps(line)}\n".encode()
        try:
            while data and not self._failure:
                data = data[self._file.write(data) :]
        except OSError as error:
            self._failure = MachineError(_cannot_write(self._path, error))
        if self._failure:
            raise self._failure


def _cannot_write(path: Path, error: OSError) -> str:
    return f"cannot write the record {path}: {error.strerror}"


def is_replaceable(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(64)
    return not start.strip() or b'{"type": "run"' in start
