"""`kernelgate run`: runs envs, then writes the report."""

from collections.abc import Sequence
from pathlib import Path

from kernelgate.envs.run import Settings, file_name, run_env
from kernelgate.envs.selection import Selection
from kernelgate.envs.sides import ParseContext, choose_toolchain, read_added, read_side, to_spec
from kernelgate.errors import InputError
from kernelgate.records import Record, read_record
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.reader import records_in
from kernelgate.records.secrets import mask_record
from kernelgate.report import write_report


def run(
    envs: Sequence[str],
    pytest_args: Sequence[str],
    settings: Settings,
    headers: Path | None = None,
    *,
    added: Sequence[str] = (),
    toolchain: str | None = None,
) -> int:
    """The exit code: 0 when every env is green, otherwise 1. `added` has the values of `--with`."""
    reading = ParseContext.here(settings.shared, headers)
    sides = [read_side(env, reading) for env in envs]
    if headers and not any(side.name and side.name.source for side in sides):
        raise InputError("--headers is for the env cutlass-local")
    selection, more = Selection(pytest_args), read_added(added, reading)
    specs = []
    for side in sides:
        chosen = choose_toolchain([side], more, toolchain, built_in=selection.built_in)
        specs.append(to_spec(side, chosen, more, added))
    if len({file_name(spec.label) for spec in specs}) < len({repr(side) for side in sides}):
        raise InputError("two of these envs would write the same record; run them one by one")
    try:
        green = [run_env(spec, selection, settings) for spec in specs]
    finally:
        if records := _readable_records(settings):
            print(f"report: {write_report(records, read_known_issues(), settings.results)}")
    return 0 if all(green) else 1


def _readable_records(settings: Settings) -> list[Record]:
    """A stray file in the results folder does not cost the run its report."""
    records = []
    for path in records_in(settings.results):
        try:
            records.append(mask_record(read_record(path)))
        except InputError as error:
            print(f"left out of the report: {error}")
    return records
