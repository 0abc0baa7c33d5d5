"""`kernelgate draft`: writes a bug report from a known issue, its reproducer and its records."""

from pathlib import Path

from kernelgate import PACKAGE
from kernelgate.commands.known.pinned import recorded
from kernelgate.errors import InputError
from kernelgate.gate.formats.escaping import markdown_template
from kernelgate.records.known_issues import read_known_issues
from kernelgate.report.data import version_of


def list_drafts() -> str:
    return "".join(f"{i.id}: {i.title}\n" for i in read_known_issues() if i.reproducer)


def draft(issue_id: str) -> str:
    issue = next((each for each in read_known_issues() if each.id == issue_id), None)
    if not issue or not issue.reproducer:
        raise InputError(f"{issue_id!r} has no draft. `kernelgate draft` lists those that have")
    records = sorted(recorded(issue.toolchain), key=lambda record: version_of(record.run))
    failing = [r.run for r in records if any(issue.explains(c, r.run.toolchain) for c in r.cases)]
    if not failing:
        raise InputError(f"{issue_id!r} has no draft yet, since no record shows it")
    passing = [r.run for r in records if not issue.affects(r.run.toolchain) and issue.is_gone(r)]
    return markdown_template(Path(__file__).with_name("draft.md")).render(
        issue=issue,
        run=max(failing, key=lambda run: (version_of(run), bool(run.gpu))),
        failing=dict.fromkeys(map(version_of, failing)),
        passing=dict.fromkeys(version_of(run) for run in passing if run.gpu),
        source=(PACKAGE / issue.reproducer).read_text(encoding="utf-8"),
    )
