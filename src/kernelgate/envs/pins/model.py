"""What a pins file asks for, whatever its format."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from kernelgate.envs.pins import urls

#: The values of markers that differ from this interpreter's.
Markers = Mapping[str, str]


@dataclass(frozen=True)
class Dependency:
    """One requirement whose marker holds."""

    #: Canonical. None for a folder, and for a URL that does not say.
    name: str | None
    specifier: str = ""
    extras: tuple[str, ...] = ()
    url: str | None = None
    #: A project to install from its sources.
    folder: Path | None = None
    #: It limits the version of a package, and does not ask for it.
    constraint: bool = False
    #: The SHA-256 digests that its file may have.
    hashes: tuple[str, ...] = ()
    #: In a lock file, the names of the files that those are of.
    files: tuple[str, ...] = ()

    def __str__(self) -> str:
        """As pip takes it."""
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        if not self.name:
            return f"{self.url or self.folder}{extras}"
        return f"{self.name}{extras}{f' @ {self.url}' if self.url else self.specifier}"

    @property
    def version(self) -> Version | None:
        """The one version that it admits, if it or its wheel's name states one."""
        named = [s.version for s in SpecifierSet(self.specifier) if s.operator in ("==", "===")]
        if self.url:
            named = re.findall(r"^[^-]+-([^-]+)-.*\.whl$", urls.leaf(self.url))
        for text in named:
            with contextlib.suppress(InvalidVersion):  # Such as 4.7.*.
                return Version(text)
        return None

    def admits(self, version: str) -> bool:
        return SpecifierSet(self.specifier).contains(version, prereleases=True)


@dataclass(frozen=True)
class Pins:
    needs: tuple[Dependency, ...] = ()
    #: For pip, such as `--extra-index-url=URL`.
    options: tuple[str, ...] = ()
    #: What the file lists in extras and groups that were not chosen.
    unused: tuple[Dependency, ...] = ()

    def __add__(self, other: "Pins") -> "Pins":
        options = tuple(dict.fromkeys(self.options + other.options))
        return Pins(merged(self.needs + other.needs), options, self.unused + other.unused)

    def find(self, name: str) -> Dependency | None:
        return next((need for need in self.needs if need.name == name), None)


def merged(needs: Iterable[Dependency]) -> tuple[Dependency, ...]:
    """One need for each package. Two URLs for one stay apart, for pip to report the conflict."""
    by_key: dict[object, Dependency] = {}
    for need in needs:
        key: object = need.name or need.folder or need.url
        if key in by_key and len({by_key[key].url, need.url} - {None}) > 1:
            key = need.url
        by_key[key] = _both(by_key[key], need) if key in by_key else need
    return tuple(by_key.values())


def _both(first: Dependency, second: Dependency) -> Dependency:
    return replace(
        first if first.hashes else second,
        specifier=str(SpecifierSet(first.specifier) & SpecifierSet(second.specifier)),
        extras=tuple(sorted({*first.extras, *second.extras})),
        url=first.url or second.url,
        constraint=first.constraint and second.constraint,
    )
