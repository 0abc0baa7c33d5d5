"""`kernelgate report`: writes the matrix of some records."""

import gc
import os
from collections.abc import Sequence
from pathlib import Path

from kernelgate.errors import InputError
from kernelgate.records import Record, read_record
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.reader import records_in
from kernelgate.records.secrets import mask_record
from kernelgate.report.render import publish
from kernelgate.report.terminal import describe

#: Each process soon has its own copy of the records that it compares.
MAX_PROCESSES = 4


def report(sources: Sequence[Path], issues: Sequence[KnownIssue], output: Path) -> None:
    gc.disable()  # Records have no cycles, and looking for some takes a third of a large report.
    try:
        matrix = publish(
            read_records(sources), issues, output, min(os.cpu_count() or 1, MAX_PROCESSES)
        )
    finally:
        gc.freeze()  # Else the first collection, and the one at exit, would walk them all.
        gc.enable()
    print(f"{describe(matrix)}\n\nreport: {output / 'index.html'}")


def read_records(sources: Sequence[Path]) -> list[Record]:
    """Read the records in these files and folders, each once."""
    found: dict[str, Path] = {}
    for source in sources:
        if not (paths := records_in(source) if source.is_dir() else [source]):
            raise InputError(f"{source} holds no .jsonl or .jsonl.gz record")
        found |= {os.path.realpath(path): path for path in paths}
    return [mask_record(read_record(path)) for path in found.values()]
