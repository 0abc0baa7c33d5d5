"""The report's libraries: the releases that each works on, those that it does not, and why."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from kernelgate.gate.libraries import Cause, Result, Row, Status
from kernelgate.records import ROOT
from kernelgate.records.libraries import Blame
from kernelgate.records.model import Sample
from kernelgate.records.outcomes import Outcome
from kernelgate.records.text import count
from kernelgate.toolchains import TOOLCHAINS

#: The most characters of an example's message.
_MESSAGE_LENGTH = 300


@dataclass(frozen=True)
class ReleaseCause:
    """The failures of a library on one release that have one cause."""

    title: str
    blame: Blame
    outcome: Outcome
    #: Such as `3 cases`, `2 modules` or `every case`.
    extent: str
    #: One of the cases, unless the whole env failed, and the first line of its message.
    example: str = ""
    message: str = ""
    explanation: str = ""
    workaround: str = ""
    link: str = ""


@dataclass(frozen=True)
class ReleaseResult:
    """One version of a library on one release of its toolchain."""

    release: str
    env: str
    #: The release, with what tells it from the library's other results: `4.9.1 cu13`.
    label: str
    declared: bool
    status: Status
    #: A sentence with the sample, the outcomes, and whether the kernels ran.
    evidence: str
    started: str
    hardware: str
    on_gpu: bool
    outcomes: Mapping[str, int]
    kernels: int
    kernels_passed: int
    #: Left out if every case was taken.
    sample: Sample | None = None
    causes: tuple[ReleaseCause, ...] = ()
    #: Why the release is not judged.
    gaps: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def size(self) -> str:
        """Such as `40 of 18,000 cases`."""
        if not (cases := sum(self.outcomes.values())):
            return "no case ran"
        if self.sample and self.sample.drawn < self.sample.among:
            return f"{self.sample.drawn:,} of {count(self.sample.among, 'case')}"
        return count(cases, "case")


@dataclass(frozen=True)
class LibraryVersion:
    name: str
    version: str
    toolchain: str
    #: The library's requirement of the toolchain, such as `tilelang>=0.1.9`.
    declares: str
    summary: str
    #: Oldest release first.
    results: tuple[ReleaseResult, ...]
    #: The labels of the results that show the declared range to be false.
    refuted_by: tuple[str, ...] = ()
    #: The releases on offer that it declares, and that have no record.
    not_recorded: tuple[str, ...] = ()
    #: The tests that were not run, each with the reason.
    left_out: Mapping[str, str] = field(default_factory=dict)

    @property
    def causes(self) -> list[tuple[ReleaseCause, str]]:
        """Each cause once, with the releases that it was seen on and its extent there."""
        first: dict[object, ReleaseCause] = {}
        labels = defaultdict[object, dict[str, list[str]]](lambda: defaultdict(list))
        for result in self.results:
            alike = Counter[str]()  # Causes that are kept apart by test may share a title.
            for cause in result.causes:
                alike[cause.title] += 1
                first.setdefault(key := (cause.title, cause.blame, alike[cause.title]), cause)
                labels[key][cause.extent].append(result.label)
        return [
            (cause, "; ".join(f"{size} on {', '.join(on)}" for size, on in labels[key].items()))
            for key, cause in first.items()
        ]


def library_versions(rows: Sequence[Row]) -> tuple[LibraryVersion, ...]:
    """By name, and then from the newest version."""
    newest_first = sorted(rows, key=lambda row: Version(row.version), reverse=True)
    return tuple(map(_version, sorted(newest_first, key=lambda row: row.library.name)))


def _version(row: Row) -> LibraryVersion:
    has_targets = len({each.record.run.target for each in row.results}) > 1
    results = tuple(_result(each, has_targets) for each in row.results)
    toolchain = row.library.toolchain
    package = TOOLCHAINS[toolchain].distribution if toolchain in TOOLCHAINS else toolchain
    return LibraryVersion(
        row.library.name,
        row.version,
        toolchain,
        f"{package}{row.declares}",
        " ".join(_summary(results)),
        results,
        refuted_by=tuple(_label(each, has_targets) for each in row.refuted_by),
        not_recorded=tuple(row.not_recorded),
        left_out=row.left_out,
    )


def _summary(results: Sequence[ReleaseResult]) -> Iterator[str]:
    def having(status: Status, declared: Iterable[bool] = (True, False)) -> str:
        return ", ".join(r.label for r in results if r.status is status and r.declared in declared)

    sentences = {
        "Works on {}.": having(Status.WORKS),
        "Compiles on {}, and was not run there.": having(Status.COMPILES),
        "Fails on {}, which it declares.": having(Status.FAILS, [True]),
        "Fails on {}, which it does not declare.": having(Status.FAILS, [False]),
        "Not judged on {}.": having(Status.UNJUDGED),
    }
    return (sentence.format(labels) for sentence, labels in sentences.items() if labels)


def _label(result: Result, with_target: bool) -> str:
    record = result.record
    factors = record.env.removeprefix(f"{record.toolchain}-{record.release}").split("-")
    target = record.run.target if with_target else None
    return " ".join(filter(None, [record.release, *factors, target]))


def _result(result: Result, with_target: bool) -> ReleaseResult:
    record = result.record
    return ReleaseResult(
        release=record.release,
        env=record.env,
        label=_label(result, with_target),
        declared=record.is_declared,
        status=result.status,
        evidence=result.evidence,
        started=record.run.started,
        hardware=record.run.hardware,
        on_gpu=record.on_gpu,
        outcomes=dict(record.outcomes),
        kernels=record.kernels,
        kernels_passed=record.kernels_passed,
        sample=record.sample,
        causes=tuple(map(_cause, result.causes)),
        gaps=result.gaps if result.status is Status.UNJUDGED else (),
        notes=record.notes,
    )


def _cause(cause: Cause) -> ReleaseCause:
    case, traced = cause.cases[0], cause.traced
    example, message = "" if case.id == ROOT else case.id, case.headline[:_MESSAGE_LENGTH]
    seen = ReleaseCause(cause.title, cause.blame, case.outcome, cause.extent, example, message)
    if not traced:
        return seen
    return replace(
        seen, explanation=traced.explanation, workaround=traced.workaround, link=traced.link
    )
