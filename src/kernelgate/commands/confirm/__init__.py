"""`kernelgate confirm`: extends the known issues to the releases whose records show them."""

import difflib
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelgate.commands.confirm.editing import edited_files
from kernelgate.commands.confirm.evidence import extend, open_questions
from kernelgate.commands.report import read_records
from kernelgate.errors import InputError
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.text import printable


def confirm(sources: Sequence[Path], listed: Path, *, write: bool) -> int:
    """Print the diff, and on standard error its reasons. Return 1 if more is left to a person."""
    if not (records := read_records(sources)):
        raise InputError("the records of libraries confirm nothing; give those of the suites")
    extension = extend(records, read_known_issues(listed))
    for path, before, after in edited_files(listed, extension.issues):
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
        sys.stdout.writelines(difflib.unified_diff(old, new, f"a/{path}", f"b/{path}"))
        if write:
            path.write_bytes(after.encode())
    questions = list(open_questions(records, extension.issues))
    for line in (*extension.reasons, *questions):
        print(printable(line), file=sys.stderr)
    return 1 if questions else 0
