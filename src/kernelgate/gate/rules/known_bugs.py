"""Finds the new silent bugs that may touch a kernel which was compiled and not run.

A compile cannot show a wrong result, a fault or a hang. A kernel is cleared by a run on a GPU, or
by having the baseline's machine code.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelgate.gate.change import Change
from kernelgate.gate.finding import Finding, FindingKind, Sides
from kernelgate.gate.machine_code import is_full
from kernelgate.gate.packages import identity_of
from kernelgate.records import Case, Identity, Record, schema
from kernelgate.records.kernels import kernels_in, launched_and_passed
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.outcomes import EVIDENCE
from kernelgate.records.triggers import SOURCES, Index, Source, places

TOPIC = "known-bug"
MAY_BE_HIT = FindingKind(TOPIC, "a new silent bug may touch a kernel not run", Change.LOST_EVIDENCE)
UNRECORDED = FindingKind(TOPIC, "a neighbour's bug", section="Bugs of one neighbouring release")
NOT_RULED_OUT = FindingKind(TOPIC, "a new silent bug is not ruled out", Change.LOST_EVIDENCE)

#: A finding names this many places or bugs.
_NAMED = 3


def findings(sides: Sides) -> Iterator[Finding]:
    old, new = sides.baseline, sides.candidate
    if not (bugs := _new_bugs(sides)):
        return
    sources, cleared = _Sources(new), launched_and_passed(new)
    cleared.update(d for case in old.cases for d in kernels_in(case, old) if is_full(d))
    built_in = tuple(f"suites/{name}/" for name in new.run.suites or ())
    for case in new.cases:
        if case.outcome in EVIDENCE and not (case.subtest_of or case.id.startswith(built_in)):
            target = case.target or new.run.target or ""
            for side, issues in bugs.items():
                unrun = kernels_in(case, new, side.name) - cleared
                if unrun and (fitting := [each for each in issues if each.is_for(target)]):
                    yield from _of_case(case, sources, unrun, side, fitting)


def _new_bugs(sides: Sides) -> dict[Identity, list[KnownIssue]]:
    bugs = defaultdict(list)
    for issue in (each for each in sides.issues if each.is_bug and each.is_severe):
        runs = (sides.baseline.run, sides.candidate.run)
        old, new = (identity_of(issue.toolchain, run) for run in runs)
        if new and old != new and issue.may_apply_to(new) and not issue.applies_to(old):
            bugs[new].append(issue)
    return bugs


class _Sources:
    """The sources in a record, of which many cases share one."""

    def __init__(self, record: Record) -> None:
        self.of = {id: _sources_of(case) for id, case in record.results.items()}
        whole = {each.key: each for found in self.of.values() for each in found if each.files}
        self._indexes = {key: Index([each.constructs()]) for key, each in whole.items()}
        self.places = functools.cache(self._places)

    def _places(self, key: str, trigger: tuple[str, ...]) -> list[str]:
        if index := self._indexes.get(key):
            return places(index.hits(trigger))
        return ["a source that the record has lost"] if trigger else []


def _sources_of(case: Case) -> list[Source]:
    listed = (case.extra or {}).get(SOURCES)
    try:
        return [schema.load(Source, each) for each in listed] if isinstance(listed, list) else []
    except ValueError:
        return []


def _of_case(
    case: Case, sources: _Sources, unrun: set[str], side: Identity, issues: Sequence[KnownIssue]
) -> Iterator[Finding]:
    seen = set[str]()
    for source in sources.of[case.id]:
        if source.key and (own := unrun.intersection(source.kernels)):
            seen |= own
            for issue in issues:
                if at := sources.places(source.key, issue.trigger):
                    yield replace(_finding(case, issue, side, at), kernels=frozenset(own))
    present = [each for each in issues if each.applies_to(side)]
    for kernels, bugs, why in (
        (unrun - seen, present, "The source of a kernel that was not run is not known"),
        (seen, [each for each in present if not each.trigger], "A bug has no trigger"),
    ):
        if kernels and bugs:
            sentence = f"{why}, so it may meet {_some([each.id for each in bugs])}."
            yield Finding(case.id, NOT_RULED_OUT, "", sentence, kernels=frozenset(kernels))


def _finding(case: Case, issue: KnownIssue, side: Identity, at: Sequence[str]) -> Finding:
    around = " and ".join(each.version for each in issue.neighbours(side) if issue.affects(each))
    kind, origin = MAY_BE_HIT, ""
    if not issue.applies_to(side):
        kind, origin = UNRECORDED, f", on {around}"
    elif issue.is_inherited(side):
        origin = f", inherited from {around}"
    sentence = f"{issue.title} ({issue.outcome}: {issue.id}{origin})."
    workaround = f" Workaround: {' '.join(issue.workaround.split())}" * bool(issue.workaround)
    return Finding(case.id, kind, _some(at), sentence + workaround)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
