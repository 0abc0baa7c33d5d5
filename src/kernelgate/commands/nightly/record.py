"""Does one task: runs a release, keeps its record if it is whole, and bisects what broke."""

import contextlib
import gzip
import io
import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from kernelgate.commands.bisect import Bisection
from kernelgate.commands.library import BY_OPTION, Request, run_library
from kernelgate.commands.nightly.task import (
    KNOWN_ISSUES,
    LIBRARIES,
    LIBRARY_RESULTS,
    Task,
    recorded_releases,
)
from kernelgate.commands.run import run
from kernelgate.commands.trials import Trials
from kernelgate.envs.settings import Settings
from kernelgate.errors import InputError, MachineError
from kernelgate.gate import Policy
from kernelgate.records import ROOT, Record, read_record
from kernelgate.records.causes import Status, causes
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.library_records import (
    LibraryRecord,
    read_library_record,
    read_library_records,
)
from kernelgate.records.outcomes import NO_ANSWER, Outcome

#: The most new causes of a release that are bisected, the largest.
MOST_BISECTED = 3
#: The starts of the lines of `kernelgate bisect` that hold its answer.
_ANSWERS = ("first bad ", "last good ", "nothing to bisect", "UNKNOWN: ")


def record(task: Task, settings: Settings, pytest_args: Sequence[str] = ()) -> Path:
    """Write the task's record into the results folder, and return its path.

    Failing cases are results. A run that the machine cut short raises MachineError and leaves no
    record, since a recorded release is never tried again.
    """
    kept = settings.results / task.file_name
    bisections = settings.results / task.bisections_name
    kept.unlink(missing_ok=True)
    settings = replace(settings, results=settings.results / "runs" / task.file_name)
    if task.library:
        shutil.copy(_run_library(task, settings, pytest_args), kept)
        return kept
    bisections.unlink(missing_ok=True)
    run([str(task.env)], pytest_args, replace(settings, require_kernel=True), None, (), None)
    made = read_record(path := settings.record_path(str(task.env)))
    if why := why_not_whole(made):
        raise MachineError(f"{task} is not recorded: {why}")
    kept.write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    answers = dict(_bisect(task, made, replace(settings, results=settings.results / "bisect")))
    bisections.write_text(json.dumps(answers))
    return kept


def why_not_whole(made: Record) -> str | None:
    if made.cut_off or made.gaps:
        return "the record is cut off"
    if lost := [case for case in made.results.values() if case.outcome in NO_ANSWER]:
        return f"{lost[0].id} gave no answer ({lost[0].outcome}): {lost[0].headline}"
    if all(case.outcome in (Outcome.SKIPPED, Outcome.UNSUPPORTED) for case in made.cases):
        return "no case ran"
    return None


def why_no_result(made: LibraryRecord) -> str | None:
    """A library's record may be partial, as it then says. It must have some result."""
    had_gpu = made.on_gpu or len(made.runs) > 1
    if made.failures or (made.kernels_passed if had_gpu else made.kernels):
        return None
    return next(iter(made.gaps), "no case ran")


def _run_library(task: Task, settings: Settings, pytest_args: Sequence[str]) -> Path:
    """Run the cases of the library's newest record, so that the two can be compared."""
    own = (each for each in read_library_records(LIBRARY_RESULTS) if each.library == task.library)
    last = max(own, key=lambda each: (Version(each.version), each.run.started), default=None)
    sample = replace(last.sample, drawn=0, among=0) if last and last.sample else None
    # What the library's file left out then is left out only if the file still says so.
    left_out = [test for test, why in last.left_out.items() if why == BY_OPTION] if last else []
    pin = f"{task.library}=={task.version}"
    request = Request(pin, [str(task.env)], LIBRARIES, sample, left_out, pytest_args=pytest_args)
    run_library(request, settings)
    if why := why_no_result(read_library_record(path := settings.results / task.file_name)):
        raise MachineError(f"{task} is not recorded: {why}")
    return path


def _bisect(task: Task, made: Record, settings: Settings) -> Iterator[tuple[str, str]]:
    """For a case of each new cause, the answer of a bisection from the last recorded release."""
    recorded = recorded_releases().get(task.env.toolchain.name, ())
    if not (good := max((each for each in recorded if each < task.env.version), default=None)):
        return
    ends = str(replace(task.env, version=good)), str(task.env)
    found = causes(made.cases, read_known_issues(KNOWN_ISSUES), made.run.toolchain)
    new = [each.example for each in found if each.status is Status.NEW and each.example.id != ROOT]
    for case_id in [case.subtest_of or case.id for case in new[:MOST_BISECTED]]:
        # No known issue is given, so that the answer is about this case alone.
        trials, policy = Trials([case_id], settings, timed=False), Policy(None, code=False)
        with contextlib.redirect_stdout(io.StringIO()) as output:
            try:
                Bisection(trials, policy, (), pre=False).run(ends, (), None)
            except (InputError, MachineError) as error:
                print(f"UNKNOWN: {error}")
        print(text := output.getvalue(), end="")
        yield case_id, "; ".join(line for line in text.splitlines() if line.startswith(_ANSWERS))
