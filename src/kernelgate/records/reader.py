"""Reads a record, whole or as far as a killed run got."""

import codecs
import gzip
import json
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelgate.errors import InputError
from kernelgate.records import schema
from kernelgate.records.model import FORMAT, Case, PlanLine, Record, Run

#: The largest record, before and after decompression. A case takes about 500 bytes.
MAX_BYTES = 128 * 2**20
#: Each line costs time, however short it is.
MAX_LINES = 1_000_000


def read_record(path: Path) -> Record:
    """Read a `.jsonl` or `.jsonl.gz` file. Raises InputError where it is not a sound record."""
    run: Run | None = None
    plans: list[PlanLine] = []
    results: dict[str, Case] = {}
    lines, cut_off = _lines(path)
    for number, text in enumerate(lines, 1):
        if not text.strip():
            continue
        try:
            line = json.loads(text)
        except (ValueError, RecursionError):
            if run and number == len(lines):
                cut_off = True
                break
            raise InputError(f"{path}, line {number}: not JSON, so not a sound record") from None
        try:
            if not isinstance(line, dict) or "type" not in line:
                raise ValueError("not a line of a kernelgate record")
            if run is None:
                run = _header(line)
            elif line["type"] == "run":
                raise ValueError("a second run begins here; keep each run in a file of its own")
            elif line["type"] == "plan":
                plans.append(schema.load(PlanLine, line))
            elif line["type"] == "case":
                case = schema.load(Case, line, finite=True)
                if results.setdefault(case.id, case) is not case:
                    raise ValueError(f"a second result for {case.id!r}")
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if run is None:
        raise InputError(f"{path} is {'cut off before its first line' if cut_off else 'empty'}")
    planned: dict[str, Case] = {}
    for plan in plans:
        run = replace(run, sample=plan.sample)
        finished = results.keys() >= set(plan.cases)
        planned |= {each: results[each] for each in plan.cases} if finished else plan.not_run()
    return Record(run, planned | results, cut_off)


def _lines(path: Path) -> tuple[list[str], bool]:
    """The file's lines, and whether it is cut off inside its compression or a character."""
    try:
        data, cut_off = _bytes(path)
    except (OSError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None
    if data.count(b"\n") > MAX_LINES:
        raise InputError(f"{path} is over the limit of {MAX_LINES:,} lines for a record")
    decoder = codecs.getincrementaldecoder("utf-8-sig")()
    try:
        return decoder.decode(data).split("\n"), cut_off or bool(decoder.getstate()[0])
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text (a gzipped record must end in .gz)") from None


def _bytes(path: Path) -> tuple[bytearray, bool]:
    data, size = bytearray(), path.stat().st_size
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        try:
            while max(size, len(data)) <= MAX_BYTES and (block := file.read1(2**20)):
                data += block
        except EOFError:
            return data, True
    if max(size, len(data)) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a record")
    return data, False


def _header(line: dict[str, Any]) -> Run:
    if line["type"] != "run":
        raise ValueError('a record begins with a line of type "run"')
    found = line.get("format")
    if found != FORMAT:
        advice = "; upgrade kernelgate" if isinstance(found, int) and found > FORMAT else ""
        raise ValueError(f"the record has format {found!r}, and this reads {FORMAT}{advice}")
    return schema.load(Run, line)


def records_in(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.jsonl"), *folder.glob("*.jsonl.gz")])
