"""`kernelgate known`: says what is on record for some pins, without a run or an index."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from kernelgate.commands.known import pinned
from kernelgate.commands.known.libraries import Libraries
from kernelgate.commands.known.pinned import Subject, lower_edge, subjects
from kernelgate.machine.suite_versions import built_in_suites
from kernelgate.records import Identity
from kernelgate.records.known_issues import IssueKind, KnownIssue, neighbours
from kernelgate.records.text import printable
from kernelgate.report.data import ReportData, version_of
from kernelgate.report.moves import Move, best_move, moves


def describe_known(
    texts: Sequence[str], issues: Sequence[KnownIssue], libraries: Libraries | None = None
) -> str:
    libraries, parts = libraries or Libraries(), []
    for text in texts:
        if wanted := libraries.named_by(text):
            parts.append(libraries.describe(wanted))
        else:
            parts += [_lines(subject, issues, libraries) for subject in subjects(text)]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in parts)


def _lines(subject: Subject, issues: Sequence[KnownIssue], libraries: Libraries) -> Iterator[str]:
    issues = [issue for issue in issues if issue.toolchain == subject.toolchain.name]
    records = pinned.recorded(subject.toolchain.name)
    tried = {version_of(record.run) for record in records}
    listed = {Version(v) for issue in issues for v in issue.versions or [str(issue.open_since)]}
    versions = sorted(tried | listed)
    admitted = [version for version in versions if subject.dep.admits(str(version))]
    if stated := subject.dep.version or (not admitted and lower_edge(subject.dep)):
        admitted = [stated]
    hits = [issue for issue in issues if any(subject.is_affected(issue, v) for v in admitted)]
    yield f"{subject}: {len(hits) or 'no'} known issue{'' if len(hits) == 1 else 's'}"
    if not tried & set(admitted):
        yield "  No run of it is recorded, so it may have others. Gate it before you trust it."
        if admitted and issues and (around := neighbours(admitted[-1].public, issues[0].recorded)):
            yield f"  It inherits the issues that are on record for {' and for '.join(around)}."
    for issue in hits:
        labels = {"pitfall": issue.kind is IssueKind.PITFALL, "provoked": issue.provoked}
        sides = (Identity(issue.toolchain, version.public) for version in admitted)
        labels["inherited"] = all(map(replace(issue, libraries=None).is_inherited, sides))
        yield from ("", f"  {issue.title}" + "".join(f" ({k})" for k, on in labels.items() if on))
        yield f"    {issue.id}: {issue.outcome} on {issue.affected}"
        if issue.workaround:
            yield f"    workaround: {' '.join(issue.workaround.split())}"
        yield f"    {issue.upstream}"
    yield from libraries.broken_by(subject)
    if hits:
        own = admitted[-1]
        present = [issue for issue in hits if subject.is_affected(issue, own)]
        choices = moves(ReportData(records, issues, built_in_suites()), hits, present)
        yield from ("", *_advice(best_move(choices, own), len(hits)))


def _advice(move: Move | None, count: int) -> Iterator[str]:
    """Describe the move to another version, starting with the severe issues that it brings."""
    if not move:
        yield "  No version with a whole run on a GPU is known to do better."
        return
    name, new = move.run.toolchain, len(move.brings)
    fixes = f"fixes {f'{len(move.fixes)} of these {count}' if count > 1 else 'it'}"
    if dangers := move.dangers:
        issues = f"{len(dangers)} new issue{'s' * (len(dangers) > 1)}"
        yield f"  {name} brings {issues} with wrong results, faults, hangs or crashes:"
        yield from (f"    {issue.outcome}: {issue.title}" for issue in dangers)
        new -= len(dangers)
        yield f"  It {fixes}" + (f", and brings {new} more with plain errors:" if new else ".")
    else:
        brings = f"{new} new one{'s' * (new > 1)}:" if new else "no new one."
        yield f"  {name} {fixes}, and brings {brings}"
    yield from (f"    {each.outcome}: {each.title}" for each in move.brings if not each.is_severe)
