"""Kernel speed and compile time across versions. Each GPU model has plots of its own."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.report.data import MergedRun, ReportData, toolchain_of

#: A column is left out of a plot of compile time if it built less than this share of the cases.
MIN_BUILT_SHARE = 0.8
#: A time under this share of its plot's longest is marked as probably from a cache.
CACHED_SHARE = 0.1

_BUILT = (Outcome.PASSED, Outcome.COMPILED)


@dataclass(frozen=True)
class Point:
    #: The index of the point's column.
    column: int
    value: float
    spread: float | None = None
    cached: bool = False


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
    series = defaultdict(list)
    for at, column in _without_sanitizer(data):
        for case in column.record.cases:
            for each in case.timing if case.outcome is Outcome.PASSED else ():
                note = each.name + (", with the host's time" if each.host else "")
                gpu = each.gpu or column.sources[case.id].hardware
                point = Point(at, each.median, each.spread)
                series[toolchain_of(column.run), case.id, note, gpu].append(point)
    return (Plot(*key, tuple(points)) for key, points in sorted(series.items()))


def compile_times(data: ReportData) -> Iterator[Plot]:
    """Plots of compile seconds, summed over the cases of a suite that every plotted column built.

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
    for (toolchain, suite, machine), columns in sorted(seconds.items()):
        most = max(map(len, columns.values()))
        kept = {at: cases for at, cases in columns.items() if len(cases) >= MIN_BUILT_SHARE * most}
        shared = sorted(set.intersection(*map(set, kept.values())))
        totals = {at: round(sum(map(cases.__getitem__, shared)), 1) for at, cases in kept.items()}
        if any(totals.values()):
            floor = CACHED_SHARE * max(totals.values())
            made = tuple(Point(at, total, cached=total < floor) for at, total in totals.items())
            yield Plot(toolchain, suite, f"the same {len(shared):,} cases", machine, made)


def _without_sanitizer(data: ReportData) -> Iterator[tuple[int, MergedRun]]:
    return ((at, each) for at, each in enumerate(data.columns) if not each.run.sanitizer)
