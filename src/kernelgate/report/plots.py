"""Kernel speed and compile time across versions. Each GPU model has plots of its own."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kernelgate.gate.finding import DEFAULT_SLOWDOWN
from kernelgate.gate.rules.speed import RESOLUTION
from kernelgate.records.model import Timing
from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.records.text import count
from kernelgate.report.data import MergedRun, ReportData, toolchain_of

#: A column is left out of a plot of compile time if it built less than this share of the cases.
MIN_BUILT_SHARE = 0.8
#: A compile that took under this share of its longest on any version is taken as a cache hit.
CACHED_SHARE = 0.1

_BUILT = (Outcome.PASSED, Outcome.COMPILED)
_CACHED = "from a cache"
_BROKEN = "does not install or import"

#: By the index of a column, the seconds that each case took to compile.
_Seconds = Mapping[int, Mapping[str, float]]


@dataclass(frozen=True)
class Point:
    """A version in a plot. One that has no bar stays in it, and `remark` says why."""

    #: The index of the point's column.
    column: int
    value: float | None = None
    spread: float | None = None
    remark: str = ""


@dataclass(frozen=True)
class Plot:
    toolchain: str
    #: A case's id, or a suite.
    subject: str
    note: str
    machine: str
    points: tuple[Point, ...]


def speeds(data: ReportData) -> Iterator[Plot]:
    """Plots of microseconds per launch, for the cases that passed."""
    series: dict[tuple[str, str, str, str], dict[int, Timing]] = defaultdict(dict)
    for at, column in _without_sanitizer(data):
        for case in column.record.cases:
            for each in case.timing if case.outcome is Outcome.PASSED else ():
                note = each.name + (", with the host's time" if each.host else "")
                gpu = each.gpu or column.sources[case.id].hardware
                series[toolchain_of(column.run), case.id, note, gpu][at] = each
    for key, times in sorted(series.items()):
        first = next(iter(times.values()))
        points = (
            Point(at, times[at].median, times[at].spread, _noise(times[at], first))
            if at in times
            else Point(at, remark=_why_untimed(column, key[1]))
            for at, column in _beside(data, times)
        )
        yield Plot(*key, tuple(points))


def _noise(timing: Timing, first: Timing) -> str:
    """A remark if the time varies widely, or differs from the plot's first by mere noise."""
    if timing.spread > max(RESOLUTION, timing.median * DEFAULT_SLOWDOWN / 100):
        return "noisy"
    noise = max(RESOLUTION, timing.spread, first.spread)
    is_same = timing is not first and abs(timing.median - first.median) <= noise
    return "same" if is_same else ""


def _why_untimed(column: MergedRun, case_id: str) -> str:
    if column.record.broken:
        return _BROKEN
    if not (case := column.record.find(case_id)):
        return "not tested"
    if case.outcome is not Outcome.PASSED:
        return case.outcome.label
    return "timed on another GPU, or in another way" if case.timing else "passed, not timed"


def compile_times(data: ReportData) -> Iterator[Plot]:
    """Plots of compile seconds, summed over the cases that every plotted column compiled cold.

    A column's slowest record is used, since its others may have had a warm cache.
    """
    seconds: dict[tuple[str, str, str], dict[int, dict[str, float]]] = defaultdict(dict)
    for at, column in _without_sanitizer(data):
        for record in column.parts:
            by_suite: dict[str, dict[str, float]] = defaultdict(dict)
            for case in record.results.values():
                if case.outcome in _BUILT and case.seconds and not case.mutant:
                    by_suite[data.suite_of[case.id]][case.id] = case.seconds.get(Phase.COMPILE, 0)
            for suite, cases in by_suite.items():
                points = seconds[toolchain_of(column.run), suite, record.run.hardware]
                points[at] = max(cases, points.get(at, {}), key=lambda each: sum(each.values()))
    left_out = {key: _left_out(columns) for key, columns in seconds.items()}
    # A suite that has no cold run at all would show its cache hits as compile times.
    cached = {at: why for each in left_out.values() for at, why in each.items() if why == _CACHED}
    for (toolchain, suite, machine), columns in sorted(seconds.items()):
        remarks = cached | left_out[toolchain, suite, machine]
        if not (kept := {at: cases for at, cases in columns.items() if at not in remarks}):
            continue
        cold = [id for id in _shared(kept) if _is_cold([cases[id] for cases in kept.values()])]
        made = (
            Point(at, round(sum(kept[at][id] for id in cold), 1))
            if at in kept
            else Point(at, remark=remarks.get(at, _BROKEN if c.record.broken else "built no case"))
            for at, c in _beside(data, columns)
        )
        if cold:
            yield Plot(toolchain, suite, f"the same {count(len(cold), 'case')}", machine, (*made,))


def _left_out(columns: _Seconds) -> dict[int, str]:
    """The columns whose compile times cannot be set beside the others, each with the reason."""
    most = max(map(len, columns.values()))
    kept = {at: cases for at, cases in columns.items() if len(cases) >= MIN_BUILT_SHARE * most}
    few = {at: f"{len(columns[at]):,} of {most:,} cases worked" for at in columns.keys() - kept}
    shared = _shared(kept)
    totals = {at: sum(cases[id] for id in shared) for at, cases in kept.items()}
    floor = CACHED_SHARE * max(totals.values())
    return few | {at: _CACHED for at, total in totals.items() if total < floor}


def _shared(columns: _Seconds) -> list[str]:
    return sorted(set.intersection(*map(set, columns.values())))


def _is_cold(seconds: list[float]) -> bool:
    return min(seconds) > CACHED_SHARE * max(seconds)


def _beside(data: ReportData, plotted: Mapping[int, object]) -> Iterator[tuple[int, MergedRun]]:
    """The plotted columns, and the others of their toolchain for the same architecture."""

    def kind(column: MergedRun) -> tuple[str, str | None, str | None]:
        return toolchain_of(column.run), column.run.arch, column.run.target

    kinds = {kind(data.columns[at]) for at in plotted}
    return ((at, column) for at, column in _without_sanitizer(data) if kind(column) in kinds)


def _without_sanitizer(data: ReportData) -> Iterator[tuple[int, MergedRun]]:
    return ((at, each) for at, each in enumerate(data.columns) if not each.run.sanitizer)
