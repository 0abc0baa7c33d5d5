"""A comparison as text for a terminal or a log."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from kernelgate.gate.change import Change
from kernelgate.gate.verdict import Comparison, Difference
from kernelgate.known_issues import KnownIssue, explain
from kernelgate.outcomes import BUILT, RED
from kernelgate.printable import printable
from kernelgate.records import ROOT, Case, Record
from kernelgate.records.tally import tally

#: Of cases that changed in the same way, this many are named: more where they hold the upgrade.
SHOWN, SHOWN_IF_BLOCKING = 3, 20

_HEADINGS = {
    Change.REGRESSION: "Regressions",
    Change.LOST_EVIDENCE: "Lost evidence",
    Change.FIXED: "Fixed",
    Change.IMPROVEMENT: "Improved",
    Change.OTHER: "Other changes",
}


def describe(comparison: Comparison, issues: Sequence[KnownIssue] = ()) -> str:
    return "\n".join(map(printable, _lines(comparison, issues)))


def _lines(comparison: Comparison, issues: Sequence[KnownIssue]) -> Iterator[str]:
    old, new = comparison.baseline, comparison.candidate
    yield f"{comparison.verdict.name}: {old.run.env} -> {new.run.env}"
    yield f"  baseline:  {_side(old)}"
    yield f"  candidate: {_side(new)}"
    for doubt in comparison.doubts:
        yield f"  too little evidence: {doubt}"
    for change, heading in _HEADINGS.items():
        if differences := comparison.having(change):
            yield from ("", f"{heading} ({len(differences)})")
            yield from _section(differences, new, issues)
    unchanged = comparison.having(Change.UNCHANGED)
    if still := [same for same in unchanged if same.candidate and same.candidate.outcome in RED]:
        yield from ("", f"Failing on both sides ({len(still)})")
        yield from _section(still, new, issues)
    unrun = Counter((case.outcome, case.target) for case in new.cases if case.outcome in BUILT)
    for (outcome, target), count in unrun.items():
        yield from ("", f"Not run: {count} only {outcome} for {target or 'another target'}")


def _side(record: Record) -> str:
    run = record.run
    counts = "; ".join(tally(record.cases)) or "no cases"
    return f"{run.toolchain or run.env}, {run.hardware}: {counts}"


def _section(
    differences: list[Difference], candidate: Record, issues: Sequence[KnownIssue]
) -> Iterator[str]:
    groups = defaultdict(list)
    for difference in differences:
        old, new = difference.baseline, difference.candidate
        issue = explain(issues, new, candidate.run.toolchain) if new else None
        groups[f"{_label(old)} -> {_label(new)}", issue].append(difference)
    for (transition, issue), group in groups.items():
        yield f"  {transition}"
        if issue:
            yield f"  known issue: {issue.title} ({issue.link})"
            yield f"  workaround: {' '.join(issue.workaround.split())}"
        said = ""
        blocking = group[0].change in (Change.REGRESSION, Change.LOST_EVIDENCE)
        shown = SHOWN_IF_BLOCKING if blocking else SHOWN
        for difference in group[:shown]:
            case = difference.candidate
            name = "the env cannot be installed or imported" if difference.id == ROOT else ""
            yield f"    {name or difference.id}{' (provoked)' if case and case.provoked else ''}"
            if case and case.headline not in ("", said):
                said = case.headline
                yield f"      {said[:200]}"
        if len(group) > shown:
            yield f"    and {len(group) - shown} more"


def _label(case: Case | None) -> str:
    return case.outcome.label if case else "absent"
