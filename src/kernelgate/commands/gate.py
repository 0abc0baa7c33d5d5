"""`kernelgate gate`. Two records are compared without importing pip's or pytest's machinery."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from kernelgate.errors import InputError
from kernelgate.gate import Comparison, Verdict, compare
from kernelgate.gate.text import describe
from kernelgate.gate.waivers import find_waivers, read_waivers
from kernelgate.known_issues import KnownIssue
from kernelgate.outcomes import Require
from kernelgate.records import Record, read_record

if TYPE_CHECKING:
    from kernelgate.envs.run import Settings

SIDES = ("baseline", "candidate")


@dataclass(frozen=True)
class Request:
    """The pairs are for the baseline and the candidate."""

    sides: tuple[str, str]
    require: Require = Require.RUN
    pytest_args: Sequence[str] = ()
    added: Sequence[str] = ()
    added_to: tuple[Sequence[str], Sequence[str]] = ((), ())
    toolchain: str | None = None
    headers: Path | None = None
    reuse: bool = True


def gate(
    request: Request,
    settings: Callable[[], "Settings"],
    issues: Sequence[KnownIssue],
    waivers_file: Path | None,
    outputs: Mapping[str, Path],
) -> Verdict:
    """`outputs` maps formats to the files that they go to."""
    waivers_file = waivers_file or find_waivers(Path.cwd())
    _clear(outputs, [*map(Path, request.sides), *filter(None, [waivers_file])])
    waivers = read_waivers(waivers_file) if waivers_file else ()
    given = [read_record(Path(side)) if is_record(side) else None for side in request.sides]
    for side, record, added in zip(SIDES, given, request.added_to, strict=True):
        if record and added:
            raise InputError(f"the {side} is a record, so --with-{side} cannot add to it")
    records: Sequence[Record] = [record for record in given if record]
    doubts: Sequence[str] = ()
    notes: Sequence[str] = ()
    if len(records) < len(SIDES):
        from kernelgate.commands.sides import run_sides

        records, doubts, notes = run_sides(request, given, settings())
    elif request.pytest_args or request.added:
        raise InputError("both sides are records, so there is no run for --with or PYTEST_ARGS")
    comparison = compare(records[0], records[1], request.require, waivers)
    comparison = replace(comparison, doubts=(*comparison.doubts, *doubts), notes=tuple(notes))
    print(describe(comparison, issues))
    for kind, path in outputs.items():
        _write(path, _render(kind, comparison, issues))
    return comparison.verdict


def is_record(text: str) -> bool:
    """By its name, or else by its first character."""
    path = Path(text)
    if "://" in text:
        return False
    if path.suffix in (".jsonl", ".json", ".gz") and not text.endswith(".tar.gz"):
        return True
    try:
        if not path.is_file():
            return path.is_fifo()
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(64).lstrip().startswith("{")
    except OSError as error:
        raise InputError(f"cannot read {text[:200]}: {error.strerror}") from None


def _render(kind: str, comparison: Comparison, issues: Sequence[KnownIssue]) -> str:
    from kernelgate.gate import data, junit, markdown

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
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
