"""Reads the files of matrix/libraries: how to test each library, and why its cases fail."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from kernelgate import PACKAGE
from kernelgate.errors import InputError
from kernelgate.records import Case, schema
from kernelgate.records.known_issues import matches
from kernelgate.records.outcomes import FAILURES, Outcome

BUILT_IN = PACKAGE / "matrix" / "libraries"


class Blame(StrEnum):
    """Whose bug a failure is."""

    TOOLCHAIN = "toolchain"
    LIBRARY = "library"
    KERNELGATE = "kernelgate"
    UNTRACED = "untraced"

    @property
    def label(self) -> str:
        if self is Blame.UNTRACED:
            return "not traced yet"
        return "kernelgate's bug" if self is Blame.KERNELGATE else f"the {self}'s bug"


@dataclass(frozen=True)
class TracedCause:
    """The cause of some failures, as someone has traced it."""

    title: str
    blame: Blame
    #: How the failure comes about, and what showed that.
    explanation: str
    outcome: Outcome
    #: Text that the case's message must contain.
    message: str
    #: Specifiers of the library's versions and of the toolchain's releases that it was traced on.
    versions: str
    releases: str
    #: Case ids in which `*` stands for any text.
    cases: tuple[str, ...] = ("*",)
    workaround: str = ""
    link: str = ""

    def __post_init__(self) -> None:
        if self.blame is Blame.UNTRACED:
            raise ValueError("leave out a cause that is not traced")
        if self.outcome not in FAILURES | {Outcome.FLAKY}:
            raise ValueError(f"{self.outcome} is not a failure")
        if not (self.message.strip() and self.cases):
            raise ValueError("message and cases must not be empty")
        if self.link and not re.fullmatch(r"https?://[^\s<>()]+", self.link):
            raise ValueError("link must be a web address")
        for specifier in (self.versions, self.releases):
            SpecifierSet(specifier)

    def explains(self, case: Case, version: str, release: str) -> bool:
        """Whether every condition matches, so that the cause hides no other failure."""
        return (
            case.outcome is self.outcome
            and self.message in case.message
            and any(matches(pattern, case.subtest_of or case.id) for pattern in self.cases)
            and SpecifierSet(self.versions).contains(version, prereleases=True)
            and SpecifierSet(self.releases).contains(release, prereleases=True)
        )


@dataclass(frozen=True)
class Library:
    #: The package's name on the index, and the file's without `.toml`.
    name: str
    #: The name of the toolchain that its kernels are written for.
    toolchain: str
    #: The files and folders of its sdist to run. Without any, those of `tests/NAME` here are run.
    tests: tuple[str, ...] = ()
    #: The other top-level files and folders of its sdist that those tests read.
    reads: tuple[str, ...] = ()
    #: The extra under which it declares the toolchain, if its plain requirements do not.
    extra: str = ""
    #: What its tests need, and it does not declare.
    requirements: tuple[str, ...] = ()
    pytest_args: tuple[str, ...] = ()
    #: The files, folders and tests that are not run, each with the reason.
    left_out: Mapping[str, str] = field(default_factory=dict)
    cause: tuple[TracedCause, ...] = ()

    def __post_init__(self) -> None:
        canonicalize_name(self.name, validate=True)
        for path in map(Path, self.tests):
            if path.is_absolute() or ".." in path.parts or not path.parts:
                raise ValueError(f"{path} is not a path inside an sdist")


def read_libraries(folder: Path = BUILT_IN) -> dict[str, Library]:
    """The libraries by name, one for each TOML file in the folder."""
    if not folder.is_dir():
        raise InputError(f"no such folder of libraries: {folder}")
    return {each.name: each for each in map(_read, sorted(folder.glob("*.toml")))}


def _read(path: Path) -> Library:
    try:
        data = tomllib.loads(path.read_text("utf-8-sig"))
        return schema.load(Library, data | {"name": canonicalize_name(path.stem)}, strict=True)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
