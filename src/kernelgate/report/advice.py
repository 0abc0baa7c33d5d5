"""Which version to use, for each toolchain and GPU architecture. docs/report.md has the rules."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from kernelgate.records import Case, Record
from kernelgate.records.outcomes import BUILT, NO_ANSWER, RED, SEVERE, Outcome
from kernelgate.report.coverage import Coverage, MissingCases
from kernelgate.report.data import MergedRun, ReportData, label, version_of

#: Where there is no advice, the figures of this many versions are given.
_NAMED = 3


class Strength(StrEnum):
    #: No case gave a wrong result, a fault, a hang or a crash.
    USE = "use"
    #: The best of several, but with known faults of those kinds.
    BEST = "best on record"
    NONE = "no recommendation"


@dataclass(frozen=True)
class Unranked:
    reason: str
    versions: tuple[str, ...]


@dataclass(frozen=True)
class Advice:
    toolchain: str
    strength: Strength
    #: What it rests on, and what to mind.
    basis: tuple[str, ...]
    unranked: tuple[Unranked, ...]
    #: Absent where no version ran on a GPU.
    arch: str | None = None
    #: The key of the recommended column, and its version.
    column: str | None = None
    version: str | None = None

    @property
    def headline(self) -> str:
        if self.strength is Strength.NONE:
            return "No recommendation"
        return f"{'Use' if self.strength is Strength.USE else 'Best on record:'} {self.version}"


@dataclass(frozen=True, eq=False)
class _Contender:
    column: MergedRun
    #: Only the results from the newest version that it has of each suite.
    record: Record
    lacks: Mapping[str, MissingCases]
    #: By suite, the digest of that version.
    versions: Mapping[str, str | None]
    #: How many of those are not the installed version.
    older: int
    #: On its own GPU, without the provoked ones.
    cases: Sequence[Case]

    @property
    def name(self) -> str:
        return label(self.column.run)


def advise(survey: ReportData, coverage: Coverage) -> Iterator[Advice]:
    for toolchain, every in survey.toolchains.items():
        contenders = _contenders(every, survey, coverage)
        for arch in sorted({_arch(each.column) for each in contenders} - {""}) or [""]:
            ran = {each.name for each in contenders if _arch(each.column) == arch}
            own = [
                each
                for each in contenders
                if _arch(each.column) == arch or not (_arch(each.column) or each.name in ran)
            ]
            yield _advice(toolchain, arch or None, own, survey)


def whole_runs(survey: ReportData) -> list[MergedRun]:
    """The columns that ran whole on a GPU, which are the only ones that advice may name."""
    coverage = Coverage(survey)
    contenders = (c for e in survey.toolchains.values() for c in _contenders(e, survey, coverage))
    return [each.column for each in contenders if not _weakness(each)]


def _contenders(
    every: Sequence[MergedRun], survey: ReportData, coverage: Coverage
) -> list[_Contender]:
    columns = [column for column in every if not column.run.sanitizer]
    provoked = {case.id for c in columns for case in c.record.cases if c.provocation(case)}
    return [_contender(column, provoked, survey, coverage) for column in columns]


def _arch(column: MergedRun) -> str:
    run = column.run
    return run.arch if run.arch and run.target in (None, run.arch) else ""


def _contender(
    column: MergedRun, provoked: set[str], survey: ReportData, coverage: Coverage
) -> _Contender:
    record, versions = coverage.latest(column), coverage.versions[column]
    built_in = survey.suites.keys() & versions.keys()
    older = sum(versions[suite] != survey.suites[suite].digest for suite in built_in)
    cases = [case for case in record.on_gpu if case.id not in provoked]
    return _Contender(column, record, coverage.missing(column, record), versions, older, cases)


def _advice(
    toolchain: str, arch: str | None, contenders: Sequence[_Contender], survey: ReportData
) -> Advice:
    whole = [each for each in contenders if not _weakness(each)]
    # An earlier version of a suite may ask less, so only like is ranked with like.
    model = max(whole, key=lambda each: (-each.older, each.column.run.started), default=None)
    ranked, left_out = [], defaultdict(list)
    for each in contenders:
        if reason := _weakness(each):
            left_out[reason].append(each.name)
        elif model and each.versions != model.versions:
            left_out["run with other versions of the suites"].append(each.name)
        else:
            ranked.append(each)
    unranked = tuple(Unranked(reason, tuple(names)) for reason, names in left_out.items())
    basis = ["No version has a whole run on a GPU."]
    if ranked:
        best = max(ranked, key=lambda e: (_merit(e), version_of(e.column.run), -len(e.name)))
        strength, basis = _assess(best, ranked, survey)
        if strength is not Strength.NONE:
            return Advice(
                toolchain, strength, tuple(basis), unranked, arch, best.column.key, best.name
            )
    if len(ranked) < 2:
        basis += _on_shared_suites(contenders, survey)
    return Advice(toolchain, Strength.NONE, tuple(basis), unranked, arch)


def _weakness(each: _Contender) -> str | None:
    """Why its evidence is too weak for it to be ranked."""
    if each.record.broken:
        return "does not install or import"
    if not _arch(each.column):
        return "not run on a GPU"
    unanswered = any(case.outcome in NO_ANSWER for case in each.record.cases)
    if each.column.warnings or unanswered or any(each.lacks.values()) or not _all_ran(each.cases):
        return "partly run"
    if 2 * _passed(each.cases) <= len(each.cases):
        return "passes half of its cases or fewer"
    return None


def _merit(each: _Contender) -> tuple[int, int]:
    """Only a pass scores, so running less never helps. A severe failure costs a pass more."""
    severe = sum(case.outcome in SEVERE for case in each.cases)
    return _passed(each.cases) - severe, -severe


def _assess(
    best: _Contender, ranked: Sequence[_Contender], survey: ReportData
) -> tuple[Strength, list[str]]:
    issues = best.column.issues
    tied = sum(_merit(each) == _merit(best) for each in ranked)
    among = f"Of {len(ranked)} versions with a whole run"
    if len(ranked) == 1:
        place = f"Only {best.name} has a whole run"
    elif tied > 1:
        place = f"{among}, {tied} do best, and {best.name} is the newest"
    else:
        place = f"{among}, {best.name} does best"
    basis = [f"{place}: {_passed(best.cases):,} of {_count(len(best.cases), 'case')} passed."]
    red = [c for c in best.record.cases if c.outcome in RED and not best.column.provocation(c)]
    if unexplained := sum(case.id not in issues for case in red):
        basis.append(f"It has {_count(unexplained, 'failure')} that no known issue explains.")
    shown = {issues[case.id].id: case.outcome for case in red if case.id in issues}
    if severe := sum(outcome in SEVERE for outcome in shown.values()):
        basis.append(
            f"It shows {_count(severe, 'known issue')} with wrong results, faults or hangs."
        )
    elif shown:
        basis.append(f"It shows {_count(len(shown), 'known issue')}, with plain errors only.")
    listed = [each for each in survey.issues if each.affects(best.column.run.toolchain)]
    if untried := sum(
        not (each.provoked or survey.issue_results(each, best.column).results) for each in listed
    ):
        basis.append(f"The run did not try {_count(untried, 'known issue')} listed for it.")
    if best.older:
        added = sum(lack.added for lack in best.lacks.values())
        without = f", without {added} of today's test functions" if added else ""
        basis.append(f"That was an older version of {_count(best.older, 'suite')}{without}.")
    if unexplained or (severe and len(ranked) == 1):
        return Strength.NONE, basis
    return Strength.BEST if severe else Strength.USE, basis


def _on_shared_suites(contenders: Sequence[_Contender], survey: ReportData) -> list[str]:
    """Short of advice: how the most versions that ran some suites in full did on those."""
    groups: dict[tuple[str, str | None], dict[_Contender, list[Case]]] = defaultdict(dict)
    for each in (each for each in contenders if _arch(each.column) and not each.column.warnings):
        by_suite = defaultdict(list)
        for case in each.cases:
            by_suite[survey.suite_of[case.id]].append(case)
        for suite, cases in sorted(by_suite.items()):
            if _all_ran(cases) and not (each.record.broken or each.lacks.get(suite)):
                groups[suite, each.versions[suite]][each] = cases
    rivals = max(groups.values(), key=len, default={}).keys()
    shared = {suite: group for (suite, _), group in groups.items() if rivals <= group.keys()}
    if len(rivals) < 2:
        return []
    own = {each: [case for group in shared.values() for case in group[each]] for each in rivals}
    newest = list(reversed(own))[:_NAMED]
    scores = ", ".join(f"{each.name} passed {_passed(own[each]):,}" for each in newest)
    where = _count(len(shared), "suite") if len(shared) > 1 else min(shared)
    return [f"In {where} alone ({_count(len(own[newest[0]]), 'case')}), {scores}."]


def _all_ran(cases: Sequence[Case]) -> bool:
    return (BUILT | NO_ANSWER).isdisjoint(case.outcome for case in cases)


def _passed(cases: Sequence[Case]) -> int:
    return sum(case.outcome is Outcome.PASSED for case in cases)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
