"""`kernelgate gate`. Two records are compared without importing pip's or pytest's machinery."""

import contextlib
import glob
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kernelgate.commands.gate.request import SIDES, Request
from kernelgate.commands.gate.waiver_file import find_waivers, read_waivers
from kernelgate.errors import InputError
from kernelgate.gate import Comparison, Verdict, compare
from kernelgate.gate.finding import TimingRound
from kernelgate.gate.formats.text import describe
from kernelgate.records import Record
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.secrets import mask_record
from kernelgate.records.shards import files_in, read_shards
from kernelgate.toolchains import TOOLCHAINS

if TYPE_CHECKING:
    from kernelgate.envs.run import Settings

#: What tells a project, or a checkout or folder of headers, from a folder of records.
_SOURCES = ("pyproject.toml", "setup.py", "include", "cutlass")


def gate(
    request: Request,
    settings: Callable[[], "Settings"],
    issues: Sequence[KnownIssue],
    waivers_file: Path | None,
    outputs: Mapping[str, Path],
) -> Verdict:
    """`outputs` maps formats to the files that they go to."""
    waivers_file = waivers_file or find_waivers(Path.cwd())
    _clear(
        outputs,
        [*(file for side in request.sides for file in _files(side)), *filter(None, [waivers_file])],
    )
    waivers = read_waivers(waivers_file) if waivers_file else ()
    given = [mask_record(read_shards(side)) if is_record(side) else None for side in request.sides]
    for side, record, added in zip(SIDES, given, request.added_to, strict=True):
        if record and added:
            raise InputError(f"the {side} is a record, so --with-{side} cannot add to it")

    def judge(old: Record, new: Record, rounds: Sequence[TimingRound] = ()) -> Comparison:
        return compare(old, new, request.require, waivers, policy=request.policy, rounds=rounds)

    if not (given[0] and given[1]):
        from kernelgate.commands.gate.sides import compare_sides

        comparison = compare_sides(request, given, settings(), judge)
    elif request.pytest_args or request.added:
        raise InputError("both sides are records, so there is no run for --with or PYTEST_ARGS")
    else:
        comparison = judge(given[0], given[1])
    if any(given) and any(f.times for each in comparison.differences for f in each.findings):
        note = "the times are of separate runs, and a faster machine or day can hide a slowdown"
        comparison = replace(comparison, notes=(*comparison.notes, note))
    print(describe(comparison, issues))
    for kind, path in outputs.items():
        _write(path, _render(kind, comparison, issues))
    return comparison.verdict


def is_record(text: str) -> bool:
    """By its name, or else by its first character. A folder is if it has shards."""
    path = Path(text)
    if "://" in text:
        return False
    if path.suffix in (".jsonl", ".json", ".gz") and not text.endswith(".tar.gz"):
        return True
    try:
        if path.is_dir():
            return _is_of_shards(text)
        if not path.is_file():
            return path.is_fifo()
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(64).lstrip().startswith("{")
    except OSError as error:
        raise InputError(f"cannot read {text[:200]}: {error.strerror}") from None


def _is_of_shards(folder: str) -> bool:
    """An env name stays one, though a folder of old records is named after it."""
    if re.match(rf"({'|'.join(TOOLCHAINS)})-(\d|local)[^/]*$", folder):
        return False
    path = Path(folder)
    return not any((path / name).exists() for name in _SOURCES) and bool(files_in(path))


def _files(side: str) -> list[Path]:
    """Those that a side names: itself, its shards, or what its pattern matches."""
    if not is_record(side):
        return [Path(side)]
    return [Path(side), *files_in(Path(side)), *map(Path, glob.glob(side))]  # noqa: PTH207


def _render(kind: str, comparison: Comparison, issues: Sequence[KnownIssue]) -> str:
    from kernelgate.gate.formats import data, junit, markdown

    formats = {"json": data.to_json, "junit": junit.to_junit, "markdown": markdown.to_markdown}
    return formats[kind](comparison, issues)


def _clear(outputs: Mapping[str, Path], inputs: Sequence[Path]) -> None:
    """Before anything can fail: an earlier verdict must not be read as this one."""
    taken = [path.resolve() for path in inputs]
    for kind, path in outputs.items():
        if path.resolve() in taken:
            raise InputError(f"--{kind} would overwrite {path}")
        taken.append(path.resolve())
    for path in outputs.values():
        _write(path, "")


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        with contextlib.suppress(OSError):  # A part of a verdict must not pass for the whole.
            os.truncate(path, 0)
        raise InputError(f"cannot write {path}: {error.strerror}") from None
