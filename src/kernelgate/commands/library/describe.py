"""The text that `kernelgate library` ends with."""

import shlex
from collections.abc import Iterator, Sequence

from kernelgate.gate.libraries import Result, Row, Status
from kernelgate.records import ROOT
from kernelgate.records.model import SESSION
from kernelgate.records.text import count
from kernelgate.toolchains import TOOLCHAINS

#: A release's text has this many causes, the largest.
_SHOWN = 20


def describe(row: Row, options: Sequence[str]) -> Iterator[str]:
    """`options` are those that the command for a single case needs."""
    declares = f"{TOOLCHAINS[row.library.toolchain].distribution}{row.declares}"
    yield f"{row.library.name} {row.version} declares {declares}"
    for path, reason in row.left_out.items():
        yield f"  left out: {path}: {reason}"
    for result in row.results:
        yield from _describe(result, options)
    if refuting := [each.record.env for each in row.refuted_by]:
        yield f"{declares} is false: it admits {', '.join(refuting)}"


def _describe(result: Result, options: Sequence[str]) -> Iterator[str]:
    record = result.record
    yield f"{record.env}{'' if record.is_declared else ' (not declared)'}: {result.status.label}"
    yield f"  {result.evidence}"
    command = ["kernelgate", "library", f"{record.library}=={record.version}", record.env, *options]
    for cause in result.causes[:_SHOWN]:
        example = cause.cases[0]
        yield f"  {cause.blame.label} ({example.outcome}, {cause.extent}): {cause.title}"
        if example.id not in (ROOT, SESSION):
            yield f"    {shlex.join([*command, '--', example.subtest_of or example.id])}"
    if rest := result.causes[_SHOWN:]:
        yield f"  and {count(len(rest), 'more cause')} in the record"
    if result.status is Status.UNJUDGED:
        yield from (f"  {gap}" for gap in result.gaps)
    yield from (f"  {note}" for note in record.notes)
