"""`kernelgate report`: writes the matrix of some records."""

import gc
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernelgate.errors import InputError
from kernelgate.gate.libraries import rows
from kernelgate.records import Record, read_record
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.libraries import Library
from kernelgate.records.library_records import SUFFIX, read_library_record
from kernelgate.records.reader import records_in
from kernelgate.records.secrets import mask_record
from kernelgate.records.text import printable
from kernelgate.report.render import publish
from kernelgate.report.terminal import describe

#: Each process soon has its own copy of the records that it compares.
MAX_PROCESSES = 4


def report(
    sources: Sequence[Path],
    issues: Sequence[KnownIssue],
    libraries: Mapping[str, Library],
    output: Path,
) -> str:
    """Write the report, and return it as text. It has only the libraries among `sources`."""
    gc.disable()  # Records have no cycles, and looking for some takes a third of a large report.
    try:
        paths = [path for path in _paths(sources) if path.name.endswith(SUFFIX)]
        table = rows(map(read_library_record, paths), libraries)
        processes = min(os.cpu_count() or 1, MAX_PROCESSES)
        matrix = publish(read_records(sources), issues, output, table, processes)
    finally:
        gc.freeze()  # Else the first collection, and the one at exit, would walk them all.
        gc.enable()
    lines = (printable(f"{each.name} {each.version}: {each.summary}") for each in matrix.libraries)
    parts = ["\n".join(lines), describe(matrix) if matrix.columns else ""]
    return "\n\n".join([*filter(None, parts), f"report: {output / 'index.html'}"])


def read_records(sources: Sequence[Path]) -> list[Record]:
    """Read the records of envs in these files and folders."""
    paths = (path for path in _paths(sources) if not path.name.endswith(SUFFIX))
    return [mask_record(read_record(path)) for path in paths]


def _paths(sources: Sequence[Path]) -> list[Path]:
    """The files of all records, each once."""
    found: dict[str, Path] = {}
    for source in sources:
        if not (paths := _in_folder(source) if source.is_dir() else [source]):
            raise InputError(f"{source} holds no .jsonl or .jsonl.gz record")
        found |= {os.path.realpath(path): path for path in paths}
    return list(found.values())


def _in_folder(folder: Path) -> list[Path]:
    """A library's record stands for the records of its stages, which lie beside it."""
    joined = sorted(folder.glob(f"*{SUFFIX}"))
    stages = tuple(f"{path.name.removesuffix(SUFFIX)}." for path in joined)
    return [*joined, *(path for path in records_in(folder) if not path.name.startswith(stages))]
