"""Finds the releases of toolchains and libraries that the checkout has no record of."""

import functools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from kernelgate.commands.library import toolchain_of
from kernelgate.commands.nightly.task import LIBRARIES, LIBRARY_RESULTS, Task, recorded_releases
from kernelgate.envs import library_files, pip
from kernelgate.envs.base_python import likely_python
from kernelgate.envs.failure import EnvFailure
from kernelgate.envs.names import EnvName
from kernelgate.errors import InputError
from kernelgate.records.libraries import Library, read_libraries
from kernelgate.records.library_records import LibraryRecord, read_library_records
from kernelgate.toolchains import TOOLCHAINS, Toolchain


@dataclass
class Plan:
    #: The toolchains' tasks come first, and each one's releases from the oldest.
    tasks: list[Task] = field(default_factory=list)
    #: Why some toolchain or library could not be planned. That must not hold up the others.
    problems: list[str] = field(default_factory=list)


def plan(cache: Path) -> Plan:
    found, recorded, python = Plan(), recorded_releases(), likely_python()

    @functools.cache
    def offered(toolchain: Toolchain) -> list[Version]:
        listed = {*pip.releases(python, toolchain.distribution), *toolchain.unlisted}
        return sorted(each for each in listed if not (each.is_prerelease or each.local))

    def of_library(library: Library, own: Sequence[LibraryRecord]) -> Iterator[Task]:
        """Its newest version, on the releases that any version has a record of and on new ones."""
        toolchain = toolchain_of(library)
        version = max(SpecifierSet().filter(pip.releases(python, library.name, pre=True)))
        done = [each for each in own if Version(each.version) == version]
        declared = (
            SpecifierSet(done[0].declares)
            if done
            else library_files.declared_range(
                library, version, toolchain.distribution, python, cache
            )
        )
        oldest = min(declared.filter(offered(toolchain)), default=None)
        usual = {Version(each.release) for each in own} or recorded.get(toolchain.name, set())
        if oldest and not any(declared.filter(usual)):  # Else only undeclared ones would be tried.
            usual = {*usual, oldest}
        missing = set(offered(toolchain)) - {Version(each.release) for each in done}
        for release in sorted(each for each in missing if oldest and each >= oldest):
            if release in usual or is_new(release, usual):
                yield Task(EnvName(toolchain, release), library.name, version)

    for name, toolchain in TOOLCHAINS.items():
        try:
            new = [each for each in offered(toolchain) if is_new(each, recorded.get(name, ()))]
            found.tasks += [Task(EnvName(toolchain, each)) for each in new]
        except EnvFailure as failure:
            found.problems.append(f"{name}: {failure}")
    records = read_library_records(LIBRARY_RESULTS)
    for name, library in read_libraries(LIBRARIES).items():
        try:
            found.tasks += of_library(library, [each for each in records if each.library == name])
        except (EnvFailure, InputError) as failure:
            found.problems.append(f"{name}: {failure}")
    return found


def is_new(release: Version, recorded: Collection[Version]) -> bool:
    """Whether it comes after every recorded release, or after those of its own series.

    So a late fix of an older series is new, and a release that was left out on purpose is not.
    """
    series = [each for each in recorded if each.release[:2] == release.release[:2]]
    return bool(recorded) and release > max(series or recorded)
