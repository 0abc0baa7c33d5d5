"""Reading a record, whole or as far as a killed run got."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

from kernelgate import schema
from kernelgate.errors import InputError
from kernelgate.records.model import FORMAT, Case, Record, Run
from kernelgate.records.plan import PlanLine

#: After decompression. A case takes about 300 bytes.
MAX_BYTES = 128 * 2**20


def read_record(path: Path) -> Record:
    """Read a `.jsonl` or `.jsonl.gz` file. Raises InputError where it is not a sound record."""
    run: Run | None = None
    planned: dict[str, Case] = {}
    results: dict[str, Case] = {}
    cut_off = False
    lines = _text(path).split("\n")
    for number, text in enumerate(lines, 1):
        if not text.strip():
            continue
        try:
            line = json.loads(text)
        except (ValueError, RecursionError):
            if cut_off := bool(run) and number == len(lines):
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
                planned |= schema.load(PlanLine, line).not_run()
            elif line["type"] == "case":
                case = schema.load(Case, line)
                if results.setdefault(case.id, case) is not case:
                    raise ValueError(f"a second result for {case.id!r}")
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if run is None:
        raise InputError(f"{path} is empty")
    return Record(run, planned | results, cut_off)


def _text(path: Path) -> str:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a record")
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text (a gzipped record must end in .gz)") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None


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
