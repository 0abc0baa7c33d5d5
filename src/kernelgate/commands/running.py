"""What the commands that run envs for an answer of their own have in common."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pytest

from kernelgate.case.options import OFF
from kernelgate.envs.reuse import RecordCache
from kernelgate.envs.run import Ran, Settings, run_spec
from kernelgate.envs.selection import Selection
from kernelgate.envs.shared_files import SharedFiles
from kernelgate.envs.spec import Spec
from kernelgate.errors import InputError
from kernelgate.records import Record, read_record


def select(pytest_args: Sequence[str], *, timed: bool = True) -> Selection:
    """A `-x` in the user's configuration would hide every case behind an old failure."""
    return Selection(["--maxfail=0", "--tb=short", *([] if timed else [OFF]), *pytest_args])


def run_and_read(
    spec: Spec,
    selection: Selection,
    settings: Settings,
    path: Path,
    *,
    recall: bool = False,
    remember: bool = True,
    variables: Mapping[str, str] | None = None,
    shared: SharedFiles | None = None,
) -> tuple[Record, Ran]:
    """With `recall`, the record of an earlier run may stand for this one."""
    memory = None if variables or not remember else RecordCache(settings.shared / "records", recall)
    watch = shared.watching if shared and not selection.built_in else None
    with _output_to_stderr():
        ran = run_spec(
            spec, selection, settings, path, memory=memory, variables=variables, watch=watch
        )
    return read_record(path), ran


def check_usage(record: Record, ran: Ran) -> None:
    """For the first run only. Later, what pytest refuses is that env's doing."""
    if ran.exit_code == pytest.ExitCode.USAGE_ERROR and not record.results:
        raise InputError(f"pytest refuses its arguments in {record.run.env}, as it says above")


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Ours and pytest's, so that standard output holds only the answer."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
