"""The toolchains' own faults, as listed in matrix/known-issues.toml."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.version import InvalidVersion, Version

from kernelgate import schema
from kernelgate.errors import InputError
from kernelgate.outcomes import FAILURES, Outcome
from kernelgate.records import Case, Identity, Record

BUILT_IN = Path(__file__).parent / "matrix" / "known-issues.toml"


@dataclass(frozen=True)
class KnownIssue:
    id: str
    title: str
    toolchain: str
    #: Case ids in which `*` stands for any text.
    cases: tuple[str, ...]
    outcome: Outcome
    #: Text that the case's message must contain.
    message: str
    cause: str
    workaround: str
    link: str
    #: Exact, because faults come and go between releases.
    versions: tuple[str, ...] = ()
    #: For a fault that is still open: this version and every later one.
    open_since: str | None = None
    libraries: str | None = None
    provoked: bool = False

    def __post_init__(self) -> None:
        if bool(self.versions) == bool(self.open_since):
            raise ValueError("give either versions or open_since")
        if self.outcome not in FAILURES:
            raise ValueError(f"{self.outcome} is not a failure")
        if not self.cases or not self.message.strip():
            raise ValueError("cases and message must not be empty")
        if not re.fullmatch(r"https?://[^\s<>()]+", self.link):
            raise ValueError("link must be a web address")
        for version in self.versions or (self.open_since,):
            Version(str(version))

    @property
    def affected(self) -> str:
        versions = ", ".join(self.versions) or f"{self.open_since} and later (still open)"
        return f"{self.toolchain} {versions}" + (f" ({self.libraries})" if self.libraries else "")

    def affects(self, toolchain: Identity | None) -> bool:
        if toolchain is None or toolchain.name != self.toolchain:
            return False
        if self.libraries and not fnmatchcase(toolchain.libraries or "", self.libraries):
            return False
        try:
            version = Version(toolchain.version)
        except InvalidVersion:
            return False
        if self.open_since:
            return version >= Version(self.open_since)
        return version in map(Version, self.versions)

    def names(self, case_id: str) -> bool:
        return any(matches(pattern, case_id) for pattern in self.cases)

    def explains(self, case: Case, toolchain: Identity | None) -> bool:
        """Everything must match, so that the issue hides nothing new."""
        return (
            case.outcome is self.outcome
            and not case.mutant
            and self.message in case.message
            and self.names(case.id)
            and self.affects(toolchain)
        )

    def fixed_in(self, record: Record) -> bool:
        """Listed for this version, yet all of its cases got past the point of failure."""
        if not self.affects(record.run.toolchain):
            return False
        cleared = {Outcome.PASSED}
        if self.outcome in (Outcome.COMPILE_ERROR, Outcome.IMPORT_ERROR):
            cleared.add(Outcome.COMPILED)
        outcomes = {case.outcome for case in record.cases if self.names(case.id)}
        return bool(outcomes) and outcomes <= cleared


def matches(pattern: str, case_id: str) -> bool:
    """Only `*` is special, since ids are full of brackets."""
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), case_id))


def explain(
    issues: Iterable[KnownIssue], case: Case, toolchain: Identity | None
) -> KnownIssue | None:
    return next((issue for issue in issues if issue.explains(case, toolchain)), None)


@dataclass(frozen=True)
class _File:
    issue: tuple[KnownIssue, ...] = ()


def read_known_issues(path: Path = BUILT_IN) -> tuple[KnownIssue, ...]:
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        issues = schema.load(_File, data, strict=True).issue
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if len({issue.id for issue in issues}) < len(issues):
        raise InputError(f"{path}: two issues have the same id")
    return issues
