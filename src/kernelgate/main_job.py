"""What `kernelgate run` and `tox -e` both do: run envs, then write the report."""

from collections.abc import Sequence
from pathlib import Path

from kernelgate.envs.names import parse_env_name
from kernelgate.envs.run import Settings, run_env
from kernelgate.envs.selection import Selection
from kernelgate.errors import InputError
from kernelgate.known_issues import read_known_issues
from kernelgate.records import Record, read_record
from kernelgate.records.reader import records_in
from kernelgate.report import write_report


def run(
    envs: Sequence[str], pytest_args: Sequence[str], settings: Settings, headers: Path | None = None
) -> int:
    """The exit code: 0 when every env is green, otherwise 1."""
    names = [parse_env_name(env, headers) for env in envs]
    if headers and not any(name.source for name in names):
        raise InputError("--headers is for the env cutlass-local")
    selection = Selection(pytest_args)
    try:
        green = [run_env(name, selection, settings) for name in names]
    finally:
        if records := _readable_records(settings):
            print(f"report: {write_report(records, read_known_issues(), settings.results)}")
    return 0 if all(green) else 1


def _readable_records(settings: Settings) -> list[Record]:
    """A stray file in the results folder does not cost the run its report."""
    records = []
    for path in records_in(settings.results):
        try:
            records.append(read_record(path))
        except InputError as error:
            print(f"left out of the report: {error}")
    return records
