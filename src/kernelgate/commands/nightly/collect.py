"""Adds the tasks' records to the checkout, and describes that change for its reviewer."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from packaging.version import Version

from kernelgate.commands.confirm.editing import edited_files
from kernelgate.commands.confirm.evidence import extend, open_questions
from kernelgate.commands.nightly.losses import losses
from kernelgate.commands.nightly.record import why_no_result, why_not_whole
from kernelgate.commands.nightly.task import (
    KNOWN_ISSUES,
    LIBRARIES,
    LIBRARY_RESULTS,
    REPORTS,
    RESULTS,
    TOX,
    Task,
)
from kernelgate.commands.report import read_records, report
from kernelgate.errors import InputError
from kernelgate.gate.formats.escaping import markdown_template
from kernelgate.gate.libraries import Result, Row, Status, rows
from kernelgate.records import Record, read_record
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.libraries import Blame, read_libraries
from kernelgate.records.library_records import read_library_record, read_library_records
from kernelgate.records.text import tally

#: GitHub refuses a body of more than 65,536 characters.
MAX_BODY = 60_000
_TEMPLATE = Path(__file__).with_name("change.md")


def collect(tasks: Sequence[Task], folder: Path) -> str:
    """Return the change's description in Markdown, or nothing if there is no new record."""
    tasks = [task for task in dict.fromkeys(tasks) if not task.destination.exists()]
    refused = {str(task): why for task in tasks if (why := _why_refused(task, folder))}
    if not (taken := [task for task in tasks if str(task) not in refused]):
        if refused:
            raise InputError("; ".join(f"{task}: {why}" for task, why in refused.items()))
        return ""
    suites = [task for task in taken if not task.library]
    records = read_records([folder / task.file_name for task in suites])
    extension = extend(records, read_known_issues(KNOWN_ISSUES))
    edits = edited_files(KNOWN_ISSUES, extension.issues)
    tox = TOX.read_text("utf-8")
    for task in (task for task, made in zip(suites, records, strict=True) if made.run.gpu):
        tox = _with_env(tox, task)
    libraries = read_libraries(LIBRARIES)

    # All that can be refused has been read, so the checkout is not left half changed.
    for task in taken:
        task.destination.parent.mkdir(exist_ok=True)
        shutil.copyfile(folder / task.file_name, task.destination)
    for path, _, after in edits:
        path.write_bytes(after.encode())
    TOX.write_text(tox, "utf-8")
    table = rows(read_library_records(LIBRARY_RESULTS), libraries)
    report([RESULTS, *[LIBRARY_RESULTS] * bool(table)], extension.issues, libraries, REPORTS)

    results = [_result_of(task, table) for task in taken if task.library]
    questions = list(open_questions(records, extension.issues, needs_kernel=True))
    recorded = read_records([RESULTS]) if records else []
    questions += [line for made in records for line in losses(made, recorded)]
    body = markdown_template(_TEMPLATE).render(
        toolchains=[(each.run, "; ".join(tally(each.cases))) for each in records],
        libraries=[(result, _before(result, table)) for result in results],
        bisections=[each for task in suites for each in _bisections(task, folder)],
        questions=[*questions, *_untraced(results)],
        reasons=extension.reasons,
        refused=refused,
    )
    if len(body) <= MAX_BODY:
        return body
    kept = body[:MAX_BODY].rpartition("\n")[0]
    return f"{kept}\n\nCut short. `kernelgate confirm {RESULTS}` and the report have the rest.\n"


def _why_refused(task: Task, folder: Path) -> str | None:
    """The machine that made a record ran code from an index, so its files are checked."""
    path, expected = folder / task.file_name, (str(task.env), task.env.toolchain.name)
    if not path.is_file():
        return "its job left no record"
    try:
        if task.library:
            joined = read_library_record(path)
            names = joined.env, joined.toolchain, joined.library, Version(joined.version)
            is_its = names == (*expected, task.library, task.version)
            return why_no_result(joined) if is_its else "the record is of another run"
        made = read_record(path)
    except InputError as error:
        return str(error)
    return why_not_whole(made) or (None if _is_of(task, made) else "the record is of another run")


def _is_of(task: Task, made: Record) -> bool:
    own = made.run.toolchain
    if made.run.env != str(task.env) or not own or own.name != task.env.toolchain.name:
        return False
    return task.env.dependency.admits(own.version)


def _with_env(text: str, task: Task) -> str:
    """Add the env to tox.ini's list, on a line after the last one of its toolchain."""
    lines = list(re.finditer(rf"(?m)^ +{re.escape(task.env.toolchain.name)}-[{{\d].*\n", text))
    if not lines:
        raise InputError(f"{TOX} lists no env of {task.env.toolchain.name} to put {task} after")
    return f"{text[: lines[-1].end()]}    {task.env}\n{text[lines[-1].end() :]}"


def _bisections(task: Task, folder: Path) -> list[tuple[str, str, str]]:
    """A job that ran out of time while it bisected has left none."""
    try:
        answers = json.loads((folder / task.bisections_name).read_bytes())
    except (OSError, ValueError):
        return []
    items = answers.items() if isinstance(answers, Mapping) else ()
    return [(str(task), case_id, str(answer)) for case_id, answer in items]


def _result_of(task: Task, table: Sequence[Row]) -> Result:
    wanted = task.library, task.version, str(task.env)
    results = (result for row in table for result in row.results)
    return next(
        each
        for each in results
        if (each.record.library, Version(each.record.version), each.record.env) == wanted
    )


def _before(result: Result, table: Sequence[Row]) -> list[Result]:
    """For a failure, the results one release and one version earlier: they show which one broke."""
    own = result.record
    if result.status is not Status.FAILS:
        return []
    results = [each for row in table if row.library.name == own.library for each in row.results]
    earlier = results[: results.index(result)]
    releases = [each for each in earlier if each.record.version == own.version]
    versions = [each for each in earlier if each.record.env == own.env and each not in releases]
    return releases[-1:] + versions[-1:]


def _untraced(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        where = f"{result.record.library} {result.record.version} on {result.record.env}"
        for cause in (each for each in result.causes if each.blame is Blame.UNTRACED):
            yield f"{where}: not traced ({cause.cases[0].outcome}, {cause.extent}): {cause.title}"
            yield f"  {cause.cases[0].id}"
        if result.status is Status.UNJUDGED:
            yield from (f"{where}: not judged: {gap}" for gap in result.gaps)
