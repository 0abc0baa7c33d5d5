"""Gives each running command record files of its own."""

import atexit
import fcntl
import itertools
import os
import sys
from pathlib import Path

#: The pattern of the lock files, which lie beside the records while their command runs.
LOCKS = ".*.jsonl.lock"

_held: set[Path] = set()


def claim(record: Path, *, wait: bool = False) -> Path:
    """Reserve `ENV.jsonl` until this process ends, or `ENV.run-2.jsonl` if another one has it.

    With `wait`, wait for `ENV.jsonl` instead, as a resumed run must.
    """
    others = (record.with_suffix(f".run-{number}.jsonl") for number in itertools.count(2))
    free = next(path for path in itertools.chain([record], others) if _lock(path, wait))
    if free != record:
        print(f"another run is using {record}, so this one writes {free}", file=sys.stderr)
    return free


def _lock(record: Path, wait: bool) -> bool:
    lock = record.resolve().with_name(f".{record.name}.lock")
    while lock not in _held:
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(lock, os.O_CREAT | os.O_RDWR, 0o666)
        except OSError:  # The record's writer reports why this folder cannot be written.
            return True
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            os.close(descriptor)
            return False
        if os.fstat(descriptor).st_nlink:
            _held.add(lock)
            atexit.register(lock.unlink, missing_ok=True)
        else:  # Its last holder has just removed it.
            os.close(descriptor)
    return True
