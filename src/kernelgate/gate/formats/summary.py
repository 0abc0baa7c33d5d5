"""Arranges a comparison into the facts, sections and groups that text and Markdown show."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from kernelgate.gate.formats import coverage, listing
from kernelgate.gate.formats.headings import BLOCKING, Heading, heading_of
from kernelgate.gate.packages import (
    known_issue,
    moved_packages,
    moved_toolchains,
    short_hash,
    toolchains_under_test,
)
from kernelgate.gate.rules.code import DRIFT
from kernelgate.gate.surface import surface_changes
from kernelgate.gate.verdict import Comparison, Difference, Verdict
from kernelgate.gate.waivers import Waiver
from kernelgate.records import ROOT, Case, Record
from kernelgate.records.causes import signature
from kernelgate.records.kernels import describe_unhooked, has_launch, unhooked
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.outcomes import BUILT, RED, Outcome
from kernelgate.records.subjects import describe_evidence
from kernelgate.records.text import tally
from kernelgate.toolchains import COMPILERS, TOOLCHAINS

#: How many lines are quoted from the message of an env that does not work.
QUOTED = 8


@dataclass(frozen=True)
class Group:
    """Cases that changed in the same way, for the same cause."""

    transition: str
    #: Lines from the first case's message.
    quote: tuple[str, ...]
    cases: tuple[str, ...]
    issue: KnownIssue | None = None
    waiver: Waiver | None = None


@dataclass(frozen=True)
class Section:
    heading: str
    count: int
    groups: tuple[Group, ...] = ()
    #: The entries that are not cases, such as packages.
    items: tuple[str, ...] = ()
    blocking: bool = False
    #: The terminal shows only a few of the items.
    brief: bool = False


@dataclass(frozen=True)
class Summary:
    verdict: str
    #: Such as `tilelang-0.1.9 -> tilelang-0.1.10`.
    step: str
    #: A label and a text each: the kernels seen, the two sides, the doubts and the notes.
    facts: tuple[tuple[str, str], ...]
    sections: tuple[Section, ...]


def summarise(comparison: Comparison, issues: Sequence[KnownIssue] = ()) -> Summary:
    old, new = comparison.baseline, comparison.candidate
    facts = [("evidence", describe_evidence(new, comparison.require))]
    facts += [("moved", "; ".join(moves))] if (moves := _moves(comparison)) else []
    facts += [("baseline", _side(old)), ("candidate", _side(new))]
    facts += [("too little evidence", doubt) for doubt in comparison.doubts]
    facts += coverage.facts(comparison)
    facts += [("note", note) for note in _notes(comparison)]
    sections = tuple(section for section in _sections(comparison, issues) if section.count)
    step = f"{old.run.env} -> {new.run.env}"
    return Summary(comparison.verdict.name, step, tuple(facts), sections)


def _moves(comparison: Comparison) -> list[str]:
    """The subjects and toolchains that moved, and torch. A section lists every package."""
    old, new = comparison.baseline.run, comparison.candidate.run
    if not (old.toolchain and new.toolchain):
        return []
    main = {
        "torch",
        new.toolchain.name,
        *new.subjects,
        *(n for n in COMPILERS if "-libs-" not in n),
    }
    return [str(each) for each in moved_packages(old, new) if each.name in main]


def transition(difference: Difference) -> str:
    """Such as `passed -> hang`, or `worse code (passed)`."""
    before, after = _label(difference.baseline), _label(difference.candidate)
    labels = "; ".join(dict.fromkeys(each.kind.label for each in difference.decisive))
    if labels and before == after:
        return f"{labels} ({after})"
    return f"{before} -> {after}{labels and f'; {labels}'}"


def _label(case: Case | None) -> str:
    if case and case.fails_strict_xfail:
        return "passed, which its strict xfail mark makes a failure"
    return case.outcome.label + " (xfail)" * case.xfail if case else "absent"


def _side(record: Record) -> str:
    run = record.run
    counts = "; ".join(tally(record.cases)) or "no cases"
    installer = TOOLCHAINS.get(run.toolchain.name) if run.toolchain else None
    digest = installer and short_hash(run, installer.distribution)
    name = run.toolchain if installer and not run.subjects else run.env
    return f"{name}{f' {digest}' if digest else ''}, {run.setting}: {counts}"


def _notes(comparison: Comparison) -> Iterator[str]:
    old, new = comparison.baseline.run, comparison.candidate.run
    candidate = comparison.candidate
    ran = any(has_launch(case, candidate) for case in candidate.on_gpu)
    if comparison.verdict is Verdict.UPGRADE and not ran:
        yield "no kernel was run on a GPU, so a wrong result or a hang would not have shown"
    for side, own, other in (("baseline", old, new), ("candidate", new, old)):
        yield from (f"{side}: {note}" for note in own.notes if note not in other.notes)
    yield from (note for note in old.notes if note in new.notes)
    for field in ("python", "cuda_toolkit", "driver", "gpu"):
        before, after = getattr(old, field), getattr(new, field)
        if before and after and before != after:
            yield f"the sides also differ in their {field.replace('_', ' ')}: {before} -> {after}"
    tested = toolchains_under_test(comparison.baseline, candidate)
    for name in sorted(moved_toolchains(old, new).difference(tested)):
        yield f"{name} moved too, and no case of the baseline built a kernel with it"
    for hook in sorted(unhooked(comparison.baseline) & unhooked(candidate)):
        yield describe_unhooked(*hook)
    yield from listing.notes(comparison)
    yield from comparison.notes


def _sections(comparison: Comparison, issues: Sequence[KnownIssue]) -> Iterator[Section]:
    old, new = comparison.baseline, comparison.candidate

    listed = defaultdict(list)
    for difference in comparison.differences:
        listed[heading_of(difference)].append(difference)
    for title in Heading:
        cases = sum(each.id != ROOT for each in listed[title]) or len(listed[title])
        groups = _groups(listed[title], new, issues)
        yield Section(title.value, cases, groups, blocking=title in BLOCKING)
    if (root := old.results.get(ROOT)) and root.outcome in RED - {Outcome.FLAKY}:
        yield Section("The baseline does not work", 1, items=_quote(root, QUOTED), blocking=True)
    idle = [f"{waiver.case}: {why}" for waiver, why in comparison.idle_waivers]
    yield Section("Waivers that covered nothing", len(idle), items=tuple(idle), blocking=True)
    for heading, lines in listing.sections(comparison).items():
        yield Section(heading, len(lines), items=tuple(lines), brief=heading == DRIFT.section)
    if changed := coverage.changed_kernels(whole := comparison.all_cases):
        yield Section("Kernels that changed", len(whole.code.changed), items=changed, brief=True)
    # An env that was not built to its end has only some of its packages.
    moved = moved_packages(old.run, new.run) if old.run.toolchain and new.run.toolchain else []
    yield Section("Packages that differ", len(moved), items=tuple(map(str, moved)))
    lost = tuple(map(str, surface_changes(whole.baseline, whole.candidate)))
    yield Section("Public names removed or changed", len(lost), items=lost)
    untested = _untested(new)
    items = tuple(f"{cases} {why}" for why, cases in untested.most_common())
    yield Section("Not tested", untested.total(), items=items)


def _groups(
    differences: Iterable[Difference], candidate: Record, issues: Sequence[KnownIssue]
) -> tuple[Group, ...]:
    """Group the cases by cause: the env itself first, then the largest group."""
    by_cause = defaultdict(list)
    for difference in differences:
        case = difference.candidate
        issue = known_issue(issues, case, candidate.run) if case else None
        message = signature(case) if case and case.outcome not in BUILT else ""
        cause = issue or _decisive_texts(difference) or message
        by_cause[transition(difference), cause, difference.waiver].append(difference)
    groups, quoted = [], set()
    for (change, cause, waiver), same in sorted(
        by_cause.items(), key=lambda item: (item[1][0].id != ROOT, -len(item[1]))
    ):
        case, of_env = same[0].candidate, ROOT in candidate.results
        quote = _quote(case, QUOTED if of_env else 1) if case else ()
        if (case and case.outcome in BUILT) or (of_env and quote in quoted):
            quote = ()
        quote = _decisive_texts(same[0]) or quote
        quoted.add(quote)
        issue = cause if isinstance(cause, KnownIssue) else None
        if issue and issue.is_inherited(candidate.run.toolchain):
            issue = replace(issue, title=f"{issue.title} (inherited)")
        if same[0].id == ROOT and not (case and case.outcome is Outcome.FLAKY):
            change = "the candidate cannot be installed or imported"
        names = tuple(_name(each) for each in same if each.id != ROOT)
        groups.append(Group(change, quote, names, issue, waiver))
    return tuple(groups)


def _decisive_texts(difference: Difference) -> tuple[str, ...]:
    return tuple(each.text for each in difference.decisive)[:QUOTED]


def _quote(case: Case, lines: int) -> tuple[str, ...]:
    return tuple(line.strip() for line in case.message.splitlines() if line.strip())[:lines]


def _name(difference: Difference) -> str:
    case = difference.candidate
    return f"{difference.id}{' (provoked)' if case and case.provoked else ''}"


def _untested(candidate: Record) -> Counter[str]:
    reasons: Counter[str] = Counter()
    for case in candidate.cases:
        if case.outcome in BUILT:
            reasons[f"only {case.outcome} for {case.target or 'another target'}, not run"] += 1
        elif case.outcome in (Outcome.SKIPPED, Outcome.UNSUPPORTED):
            what = f"{case.outcome}{' (whole module)' if case.scope else ''}"
            reasons[f"{what}: {case.headline}" if case.headline else what] += 1
    return reasons
