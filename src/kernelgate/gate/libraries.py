"""Judges each library on each toolchain release, and holds that against what it declares."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from kernelgate.records import ROOT, Case
from kernelgate.records.causes import causes
from kernelgate.records.libraries import Blame, Library, TracedCause
from kernelgate.records.library_records import LibraryRecord
from kernelgate.records.model import enclosing
from kernelgate.records.outcomes import Outcome
from kernelgate.records.text import count


class Status(StrEnum):
    #: Nothing failed, and the cases that cover the kernels passed on a GPU.
    WORKS = "works"
    #: Nothing failed, and no kernel was run.
    COMPILES = "compiles"
    FAILS = "fails"
    UNJUDGED = "not judged"

    @property
    def label(self) -> str:
        return "compiles, not run" if self is Status.COMPILES else self.value


@dataclass(frozen=True)
class Cause:
    """The failures of one release that have one cause."""

    title: str
    #: The first is the example.
    cases: tuple[Case, ...]
    traced: TracedCause | None = None

    @property
    def blame(self) -> Blame:
        return self.traced.blame if self.traced else Blame.UNTRACED

    @property
    def extent(self) -> str:
        """Such as `3 cases` or `2 modules`. A module that fails has an unknown number of cases."""
        if self.cases[0].id == ROOT:
            return "every case"
        modules = sum(case.scope for case in self.cases)
        counts = {"case": len(self.cases) - modules, "module": modules}
        return " and ".join(count(number, noun) for noun, number in counts.items() if number)


@dataclass(frozen=True)
class Result:
    """One version of a library on one release."""

    record: LibraryRecord
    #: The largest first.
    causes: tuple[Cause, ...]
    #: Why the release is not judged, unless it fails.
    gaps: tuple[str, ...]

    @property
    def status(self) -> Status:
        """A failure counts against the release, unless it is traced to kernelgate."""
        if any(cause.blame is not Blame.KERNELGATE for cause in self.causes):
            return Status.FAILS
        if self.gaps or not self.record.kernels:
            return Status.UNJUDGED
        return Status.WORKS if self.record.kernels_passed else Status.COMPILES

    @property
    def evidence(self) -> str:
        """Such as `40 of 900 cases: 30 passed; 10 compiled, not run. 28 of 28 kernels passed`."""
        record, outcomes = self.record, self.record.outcomes
        tally = "; ".join(f"{outcomes[o]:,} {o.label}" for o in Outcome if outcomes.get(o))
        if record.stops:
            tally += f"; {len(record.stops):,} of them stopped early"
        size = record.sample or count(sum(outcomes.values()), "case")
        if record.left_out:
            size = f"{size}, with {count(len(record.left_out), 'part')} of the tests left out"
        kernels = count(record.kernels, "kernel")
        if record.on_gpu:
            kernels = f"{record.kernels_passed:,} of {kernels} passed on {record.run.hardware}"
        else:
            kernels += f" compiled, with {record.run.hardware}"
        return (
            f"{size}: {tally}. {kernels}" if tally else f"no case ran, with {record.run.hardware}"
        )


@dataclass(frozen=True)
class Row:
    """One version of a library, on every release that has a record."""

    library: Library
    version: str
    #: By release, oldest first. A release has several results if it has several envs or targets.
    results: tuple[Result, ...]

    @property
    def declares(self) -> str:
        return self.results[-1].record.declares

    @property
    def left_out(self) -> dict[str, str]:
        """The tests that were not run on some release, each with the reason."""
        records, found = [each.record for each in self.results], {}
        for path, reason in (item for each in records for item in each.left_out.items()):
            envs = [each.env for each in records if path in each.left_out]
            found[path] = reason + f" Only on {', '.join(envs)}." * (len(envs) < len(records))
        return found

    def with_status(self, status: Status) -> list[Result]:
        return [result for result in self.results if result.status is status]

    @property
    def refuted_by(self) -> list[Result]:
        """The declared releases that show the declared range to be false.

        Such a release fails for a cause that is traced to the toolchain or the library, and either
        it builds no kernel, or those cases are good on another release.
        """
        return [
            result
            for result in self.with_status(Status.FAILS)
            if result.record.is_declared
            if any(self._refutes(cause, result.record) for cause in result.causes)
        ]

    def _refutes(self, cause: Cause, record: LibraryRecord) -> bool:
        if cause.blame not in (Blame.TOOLCHAIN, Blame.LIBRARY):
            return False
        # A record lists only its failures, so one with gaps does not show that a case is good.
        others = (e.record for e in self.results if e.record.kernels and not e.record.gaps)
        return not record.kernels or any(
            _is_comparable(record, other, case) and not _is_lost(case.id, other)
            for other in others
            for case in cause.cases
        )

    @property
    def not_recorded(self) -> list[str]:
        """The releases on offer that the library declares, and that have no record."""
        offered = {release for each in self.results for release in each.record.offered}
        recorded = {Version(each.record.release) for each in self.results}
        declared = SpecifierSet(self.declares).filter(offered, prereleases=True)
        return sorted((each for each in declared if Version(each) not in recorded), key=Version)


def rows(records: Iterable[LibraryRecord], libraries: Mapping[str, Library]) -> list[Row]:
    """A row for each version of each library, in order. Of one env's records, the newest counts."""
    groups = defaultdict[tuple[str, str], dict[object, LibraryRecord]](dict)
    for record in sorted(records, key=lambda each: each.run.started):
        groups[record.library, record.version][record.env, record.run.target] = record
    found = []
    for name, version in sorted(groups, key=lambda key: (key[0], Version(key[1]))):
        own = sorted(groups[name, version].values(), key=lambda r: (Version(r.release), r.env))
        library = libraries.get(name) or Library(name, own[0].toolchain)
        found.append(Row(library, version, tuple(_judge(each, own, library) for each in own)))
    return found


def _judge(record: LibraryRecord, among: Sequence[LibraryRecord], library: Library) -> Result:
    """A stop without a GPU is a failure once it is traced: it may be the simulation's doing."""
    groups: dict[TracedCause | None, list[Case]] = defaultdict(list)
    stops, stopped = list[Case](), {case.id for case in record.stops}
    for case in (*record.failures, *record.stops):
        fitting = (c for c in library.cause if c.explains(case, record.version, record.release))
        traced = next(fitting, None)
        (groups[traced] if traced or case.id not in stopped else stops).append(case)
    found = [Cause(each.title, each.cases) for each in causes(groups.pop(None, ()))]
    found += [
        Cause(traced.title, tuple(cases), traced) for traced, cases in groups.items() if traced
    ]
    found.sort(key=lambda cause: -len(cause.cases))
    gaps = [*record.gaps, *_lost_evidence(record, among)]
    for each in causes(stops):
        gaps.append(f"{count(len(each.cases), 'case')} stopped early without a GPU: {each.title}")
    if scopes := [case.id for case in record.failures if case.scope]:
        gaps.append(f"no case of {scopes[0]} was run")
    # Without a GPU such a case may have built its kernel. On one, only a pass is evidence.
    for ours in (each for each in found if each.blame is Blame.KERNELGATE and record.on_gpu):
        gaps.append(f"{ours.extent} did not pass on the GPU: {ours.title}")
    return Result(record, tuple(found), tuple(gaps))


def _lost_evidence(record: LibraryRecord, among: Sequence[LibraryRecord]) -> Iterator[str]:
    """A sentence if another release ran cases that this one skips, excuses, or does not have."""
    lacks_modules = any(case.scope for case in record.failures)
    for other in (each for each in among if each.kernels):
        if not _is_comparable(record, other) or record.on_gpu != other.on_gpu:
            continue
        for test, skips in record.skipped.items():
            if skips > other.skipped.get(test, 0) and not _is_lost(test, other, skips=False):
                yield f"{test} skips cases here that it runs on {other.env}"
                return
        if record.excused and other.excused is not None:
            for test in Counter(record.excused) - Counter(other.excused):
                if not _is_lost(test, other):
                    yield f"{test} fails under an xfail mark here, and not on {other.env}"
                    return
        if (fewer := _collected(other) - _collected(record)) > 0 and not lacks_modules:
            yield f"{count(fewer, 'case')} of {other.env} were not collected here"
            return


def _collected(record: LibraryRecord) -> int:
    return record.sample.among if record.sample else sum(record.outcomes.values())


def _is_comparable(one: LibraryRecord, other: LibraryRecord, case: Case | None = None) -> bool:
    """Whether `other` had the same cases; with a failed `case`, a chance to fail like that."""
    if (one.tests, one.run.target) != (other.tests, other.run.target):
        return False
    if case and case.scope:
        return True
    drawn = [each and (each.size, each.per, each.seed) for each in (one.sample, other.sample)]
    return drawn[0] == drawn[1] and not (case and one.on_gpu and not other.on_gpu)


def _is_lost(case_id: str, record: LibraryRecord, *, skips: bool = True) -> bool:
    """Whether the case's test failed in the record, or its module did or was skipped."""
    test, scopes = case_id.partition("[")[0], set(enclosing(case_id))
    skipped = record.skipped.keys() & (scopes | {test} if skips else scopes)
    return bool(skipped or record.failed_tests & {test, *scopes})
