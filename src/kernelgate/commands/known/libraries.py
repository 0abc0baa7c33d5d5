"""The libraries' part of `kernelgate known`, from the records that ship with kernelgate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from kernelgate.commands.known.pinned import Subject
from kernelgate.gate.libraries import Result, Row, Status, rows
from kernelgate.records.libraries import read_libraries
from kernelgate.records.library_records import LibraryRecord, read_library_records
from kernelgate.records.text import count
from kernelgate.report.libraries import LibraryVersion, library_versions

#: The most causes that are listed for a library under a toolchain's release.
_SHOWN = 3


@dataclass(frozen=True)
class Libraries:
    names: Sequence[str] = ()
    rows: Sequence[Row] = ()

    def named_by(self, text: str) -> Requirement | None:
        """The argument as a requirement of a library, unless it is a file or names another."""
        try:
            wanted = Requirement(text)
        except InvalidRequirement:
            return None
        wanted.name = canonicalize_name(wanted.name)
        is_library = wanted.name in self.names and not wanted.url and not Path(text).is_file()
        return wanted if is_library else None

    def describe(self, wanted: Requirement) -> Iterator[str]:
        """Each recorded version that the requirement admits, from the newest."""
        own = [row for row in self.rows if row.library.name == wanted.name]
        admitted = [row for row in own if wanted.specifier.contains(row.version, prereleases=True)]
        if not admitted:
            others = f" There is one of {', '.join(row.version for row in own)}." * bool(own)
            yield f"{wanted}: no run of it is recorded.{others}"
            yield f"  `kernelgate library {wanted.name}[==VERSION]` makes one."
        for number, library in enumerate(library_versions(admitted)):
            yield from [""] * bool(number)
            yield from _in_full(library)

    def broken_by(self, subject: Subject) -> Iterator[str]:
        """A paragraph for each library that fails on the subject, and a line for each other."""
        found = [
            replace(row, results=own)
            for row in self.rows
            if (own := tuple(each for each in row.results if _is_of(subject, each.record)))
        ]
        broken = [row for row in found if row.with_status(Status.FAILS)]
        for heading, group in (
            ("Libraries that fail on it:", broken),
            ("Libraries with no failure on record:", [row for row in found if row not in broken]),
        ):
            yield from ("", f"  {heading}") if group else ()
            for row in group:
                for result in row.results:
                    yield from _in_brief(row, result)


def recorded_libraries(target: str | None = None) -> Libraries:
    """With a target, only the records for that hardware."""
    records = (each for each in read_library_records() if target in (None, each.run.target))
    libraries = read_libraries()
    return Libraries(list(libraries), rows(records, libraries))


def _is_of(subject: Subject, record: LibraryRecord) -> bool:
    builds = {*record.env.split("-"), record.run.toolchain and record.run.toolchain.libraries}
    return (
        record.toolchain == subject.toolchain.name
        and subject.dep.admits(record.release)
        and builds.issuperset(subject.factors)
    )


def _in_full(library: LibraryVersion) -> Iterator[str]:
    yield f"{library.name} {library.version} declares {library.declares}"
    yield f"  {library.summary}"
    if library.refuted_by:
        yield f"  The declared range is false: it admits {', '.join(library.refuted_by)}."
    yield ""
    alike = defaultdict(list)
    for each in library.results:
        alike[f"{each.status.label}. {each.evidence}", *each.gaps, *each.notes].append(each.label)
    for (result, *remarks), releases in alike.items():
        yield f"  {', '.join(releases)}: {result}"
        yield from (f"    {line}" for line in remarks)
    if library.not_recorded:
        yield f"  declared, and not recorded: {', '.join(library.not_recorded)}"
    if library.left_out:
        yield f"  left out: {', '.join(library.left_out)}"
    for cause, where in library.causes:
        yield from ("", f"  {cause.blame.label}: {cause.title}", f"    {cause.outcome}: {where}")
        if cause.workaround:
            yield f"    workaround: {' '.join(cause.workaround.split())}"
        yield from (f"    {each}" for each in (cause.example, cause.link) if each)


def _in_brief(row: Row, result: Result) -> Iterator[str]:
    record = result.record
    where = f"{record.env}{'' if record.is_declared else ' (not declared)'}"
    yield f"    {row.library.name} {row.version} on {where}: {result.status.label}"
    yield f"      {result.evidence}"
    for cause in result.causes[:_SHOWN]:
        yield f"      {cause.blame.label} ({cause.extent}): {cause.title}"
    if rest := result.causes[_SHOWN:]:
        more = count(len(rest), "more cause")
        yield f"      and {more}: see `kernelgate known {row.library.name}`"
