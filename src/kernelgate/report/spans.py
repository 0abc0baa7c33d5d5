"""Finds the releases in which each known issue came and went, as far as the records show."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from packaging.version import Version

from kernelgate.records.known_issues import KnownIssue
from kernelgate.report.data import MergedRun, ReportData, version_of


class Sighting(StrEnum):
    SEEN = "seen"
    #: The list names this version, and no record here shows the issue on it.
    LISTED = "listed"
    #: All of the issue's cases got past the point of failure.
    CLEAR = "clear"
    UNKNOWN = "not shown"


@dataclass(frozen=True)
class Release:
    version: str
    sighting: Sighting


@dataclass(frozen=True)
class Span:
    issue: str
    #: The first listed version. Earlier ones may have the bug too, unless one is shown clear.
    first_bad: str
    releases: tuple[Release, ...]
    #: The first version that a record shows to be clear, after the last bad one.
    first_fixed: str | None = None

    @property
    def start(self) -> str:
        at = [release.version for release in self.releases].index(self.first_bad)
        bounded = at and self.releases[at - 1].sighting is Sighting.CLEAR
        return self.first_bad if bounded else f"{self.first_bad} or earlier"

    @property
    def end(self) -> str:
        sightings = [release.sighting for release in self.releases]
        if not self.first_fixed:
            return "not confirmed" if sightings[-1] is Sighting.UNKNOWN else "still open"
        at = [release.version for release in self.releases].index(self.first_fixed)
        return self.first_fixed + (" or earlier" if sightings[at - 1] is Sighting.UNKNOWN else "")


def spans(data: ReportData) -> Iterator[Span]:
    """A span for each known issue of the toolchains that have a record."""
    for issue in data.issues:
        if columns := data.toolchains.get(issue.toolchain):
            yield _span(issue, columns, data)


def _span(issue: KnownIssue, columns: list[MergedRun], data: ReportData) -> Span:
    listed = sorted(map(Version, issue.versions or [str(issue.open_since)]))
    sightings = {version_of(column.run): Sighting.UNKNOWN for column in columns}
    bad = [*listed, *(v for v in sightings if issue.open_since and v >= listed[0])]
    sightings |= dict.fromkeys(bad, Sighting.LISTED)
    failing = {
        c: [id for id in data.issue_cases[issue.id] if c.issues.get(id) is issue] for c in columns
    }
    affected = {case_id for ids in failing.values() for case_id in ids}
    for column in columns:
        version = version_of(column.run)
        results = data.issue_results(issue, column)
        as_if_listed = replace(issue, versions=(str(version),), open_since=None, race=False)
        by_chance = issue.race and issue.affects(column.run.toolchain)
        if affected <= results.results.keys() and as_if_listed.fixed_in(results) and not by_chance:
            sightings[version] = Sighting.CLEAR
    sightings |= {version_of(column.run): Sighting.SEEN for column in columns if failing[column]}
    order = sorted(sightings)
    bad = [v for v in order if sightings[v] in (Sighting.SEEN, Sighting.LISTED)]
    later = order[order.index(max(bad, default=listed[0])) :]
    fixed = next((str(version) for version in later if sightings[version] is Sighting.CLEAR), None)
    releases = tuple(Release(str(version), sightings[version]) for version in order)
    return Span(issue.id, releases[order.index(listed[0])].version, releases, fixed)
