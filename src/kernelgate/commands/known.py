"""`kernelgate known`: what the data in the package says of some pins, with no run and no index."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from kernelgate.commands.gate import is_record
from kernelgate.envs.sides import Reading, read_side
from kernelgate.errors import InputError
from kernelgate.known_issues import BUILT_IN, KnownIssue
from kernelgate.outcomes import BUILT, LOUD, Outcome
from kernelgate.pins.model import Need
from kernelgate.printable import printable
from kernelgate.records import ROOT, Identity, Record, read_record
from kernelgate.records.reader import records_in
from kernelgate.toolchains import TOOLCHAINS, Toolchain

RESULTS = BUILT_IN.with_name("results")


@dataclass(frozen=True)
class Subject:
    """A toolchain, and the versions of it that some pins admit."""

    toolchain: Toolchain
    need: Need
    factors: tuple[str, ...] = ()

    def __str__(self) -> str:
        versions = (
            str(self.need.version or self.need.specifier.removeprefix("==")) or "(any version)"
        )
        return " ".join([self.toolchain.name, versions, *(f"({each})" for each in self.factors)])

    @property
    def series(self) -> Version | None:
        """`4.7` for `==4.7.*`."""
        specifier = self.need.specifier
        is_series = specifier.startswith("==") and specifier.endswith(".*") and "," not in specifier
        return Version(specifier[2:-2]) if is_series else None

    def is_hit(self, issue: KnownIssue, version: Version) -> bool:
        """Where the pins leave the libraries open, an issue of any of them counts."""
        identity = self.toolchain.pinned(Version(version.public), self.factors)
        libraries = identity.libraries or next(iter(self.factors), None)
        issue = issue if libraries else replace(issue, libraries=None)
        return issue.affects(replace(identity, libraries=libraries))


@functools.cache
def recorded(toolchain: str) -> list[Record]:
    """Our own runs of it. Their files are named after their envs."""
    paths = (path for path in records_in(RESULTS) if path.name.startswith(toolchain))
    return [r for r in map(read_record, paths) if getattr(r.run.toolchain, "name", "") == toolchain]


def subjects(text: str) -> list[Subject]:
    """One for each toolchain that an argument pins."""
    if is_record(text):
        return [_of_record(text, read_record(Path(text)).run.toolchain)]
    side = read_side(text, Reading())
    if name := side.name:
        return [Subject(name.toolchain, name.need, name.factors)]
    found = []
    for toolchain in TOOLCHAINS.values():
        if need := side.pins.find(toolchain.distribution):
            # A file of frozen pins has no extras, only the packages that they brought.
            names = [each.name or "" for each in side.pins.needs if not each.constraint]
            brought = [n.rpartition("-")[2] for n in names if n.startswith(f"{need.name}-")]
            factors = tuple(filter(toolchain.accepts, dict.fromkeys([*need.extras, *brought])))
            if need.url and not need.version:
                raise InputError(f"{side.label} takes {need.name} from sources of no known version")
            found.append(Subject(toolchain, need, factors))
    if not found:
        known = " or ".join(toolchain.distribution for toolchain in TOOLCHAINS.values())
        raise InputError(f"{side.label} pins no toolchain: it names no {known}")
    return found


def describe_known(texts: Sequence[str], issues: Sequence[KnownIssue]) -> str:
    found = [subject for text in texts for subject in subjects(text)]
    parts = ("\n".join(map(printable, _lines(subject, issues))) for subject in found)
    return "\n\n".join(parts)


def _of_record(text: str, identity: Identity | None) -> Subject:
    try:
        if identity and (toolchain := TOOLCHAINS.get(identity.name)):
            factors = tuple(filter(toolchain.accepts, [identity.libraries or ""]))
            return Subject(toolchain, Need(None, f"=={Version(identity.version)}"), factors)
    except InvalidVersion:
        pass
    raise InputError(f"{text} records no version of a toolchain that kernelgate knows")


def _lines(subject: Subject, issues: Sequence[KnownIssue]) -> Iterator[str]:
    issues = [issue for issue in issues if issue.toolchain == subject.toolchain.name]
    records: dict[Version, list[Record]] = {}
    for record in recorded(subject.toolchain.name):
        assert record.run.toolchain
        records.setdefault(Version(record.run.toolchain.version), []).append(record)
    listed = {Version(v) for issue in issues for v in issue.versions or [str(issue.open_since)]}
    versions = sorted(records.keys() | listed)
    admitted = [version for version in versions if subject.need.admits(str(version))]
    if stated := subject.need.version or (not admitted and _lower_edge(subject.need)):
        admitted = [stated]
    hits = [issue for issue in issues if any(subject.is_hit(issue, v) for v in admitted)]
    yield f"{subject}: {len(hits) or 'no'} known issue{'' if len(hits) == 1 else 's'}"
    if not records.keys() & set(admitted):
        yield "  No run of it is recorded, so it may have others. Gate it before you trust it."
    for issue in hits:
        yield from ("", f"  {issue.title}{' (provoked)' if issue.provoked else ''}")
        yield f"    {issue.id}: {issue.outcome} on {issue.affected}"
        yield f"    workaround: {' '.join(issue.workaround.split())}"
        yield f"    {issue.link}"
    if hits:
        yield ""
        yield from _nearest(subject, hits, issues, admitted[-1], versions, records)


def _lower_edge(need: Need) -> Version | None:
    edges = (s for s in SpecifierSet(need.specifier) if s.operator in ("==", ">=", ">", "~="))
    return next((Version(edge.version.removesuffix(".*")) for edge in edges), None)


def _nearest(
    subject: Subject,
    hits: Sequence[KnownIssue],
    issues: Sequence[KnownIssue],
    own: Version,
    versions: Sequence[Version],
    records: dict[Version, list[Record]],
) -> Iterator[str]:
    """A version that is merely not listed comes after one whose records show it to be clear."""
    order = sorted({*versions, own})
    closed = [issue for issue in hits if not issue.open_since]
    for avoided in filter(None, (hits, closed)):
        clear = [v for v in order if v != own and not any(subject.is_hit(i, v) for i in avoided)]
        shown = [v for v in clear if all(_is_clear(i, records.get(v, [])) for i in avoided)]
        # Of the versions before an open issue, most were never tried.
        if choices := shown or (clear if len(avoided) == len(closed) else []):
            break
    else:
        yield "  No version is known to be without them."
        return
    nearest = min(choices, key=lambda v: (abs(order.index(v) - order.index(own)), v < own))
    but = "" if len(avoided) == len(hits) else ", but for those still open"
    yield f"  Nearest version without them{but}: {subject.toolchain.name}-{nearest}"
    if not shown:
        yield "    It is not listed as affected, but no record shows their cases to be clear there."
    for issue in issues:
        if issue not in hits and subject.is_hit(issue, nearest):
            yield f"    It has another: {issue.title}"


def _is_clear(issue: KnownIssue, records: Sequence[Record]) -> bool:
    if issue.names(ROOT):
        return bool(records) and not any(record.broken for record in records)
    outcomes = {case.outcome for each in records for case in each.cases if issue.names(case.id)}
    good = {Outcome.PASSED, Outcome.UNSUPPORTED, *(BUILT if issue.outcome in LOUD else ())}
    return bool(outcomes & good) and outcomes <= good | BUILT | {Outcome.SKIPPED}
