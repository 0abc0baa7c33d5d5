"""Reads the list of the toolchains' own bugs, and matches failures against it."""

import functools
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.version import InvalidVersion, Version

from kernelgate import PACKAGE
from kernelgate.errors import InputError
from kernelgate.records import Case, Identity, Record, schema, triggers, wrong_answers
from kernelgate.records.outcomes import EVIDENCE, FAILURES, SEVERE, Outcome, Phase

BUILT_IN = PACKAGE / "matrix" / "known-issues"

#: For the failures that need less than a pass, the weakest outcome that shows them to be gone.
_ENOUGH = {
    Outcome.IMPORT_ERROR: Outcome.LOWERED,
    Outcome.COMPILE_ERROR: Outcome.COMPILED,
    Outcome.UNSUPPORTED: Outcome.COMPILED,
}
#: The failures in which a race can end. It can also pass.
_RACE_ENDINGS = (Outcome.WRONG, Outcome.FAULT, Outcome.HANG)


class IssueKind(StrEnum):
    BUG = "bug"
    #: The toolchain does what it documents or intends, and the kernel's author must take care.
    PITFALL = "pitfall"


class LinkKind(StrEnum):
    #: The link is a report or a fix of this very issue.
    REPORTED_AS = "reported as"
    #: No report of this issue was found, and the link is about a similar one.
    RELATED = "related"
    NOT_REPORTED = "not reported"


@dataclass(frozen=True)
class KnownIssue:
    id: str
    title: str
    toolchain: str
    #: Case ids in which `*` stands for any text.
    cases: tuple[str, ...]
    outcome: Outcome
    cause: str
    #: Text that the case's message must contain.
    message: str = ""
    #: The wrong answers, of which the case must give one. In those of a race, `*` is any number.
    answers: tuple[str, ...] = ()
    #: The checksums of the error maps that go with the answers.
    error_maps: tuple[str, ...] = ()
    #: Its cases end differently from run to run: passed, wrong, in a fault or in a hang. A read of
    #: unwritten shared memory counts, since another process's kernel can replace the poison. So do
    #: unset registers, and a compiler whose output varies.
    race: bool = False
    kind: IssueKind = IssueKind.BUG
    workaround: str = ""
    #: The id of a case that uses the workaround, and passes on record on an affected version.
    twin: str = ""
    link_kind: LinkKind = LinkKind.RELATED
    link: str = ""
    #: The path, from the repository's root, of a script that shows the bug without kernelgate.
    reproducer: str = ""
    #: The exact versions, because bugs come and go between releases.
    versions: tuple[str, ...] = ()
    #: For a bug that is still open: this version and every later one.
    open_since: str | None = None
    libraries: str | None = None
    #: A version and a build, such as `4.9.1 cu13`: from that version on, this build is free of it.
    fixed_in_build: str = ""
    provoked: bool = False
    #: The constructs of a user's source that may meet the issue. Any one of them is enough.
    trigger: tuple[str, ...] = ()
    #: The targets that it needs, in which `*` stands for any text. Empty for all.
    targets: tuple[str, ...] = ()
    #: The toolchain's versions that have a record, from the list's table `recorded`.
    recorded: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if bool(self.versions) == bool(self.open_since):
            raise ValueError("give either versions or open_since")
        if self.outcome not in FAILURES:
            raise ValueError(f"{self.outcome} is not a failure")
        if not self.cases or not (self.message.strip() or self.answers):
            raise ValueError("cases, and message or answers, must not be empty")
        if self.race and self.outcome not in _RACE_ENDINGS:
            raise ValueError(f"a race ends as wrong, fault or hang, not as {self.outcome}")
        needs_link = self.link_kind is not LinkKind.NOT_REPORTED
        if (self.link or needs_link) and not re.fullmatch(r"https?://[^\s<>()]+", self.link):
            raise ValueError('link must be a web address, or link_kind "not reported"')
        for version in self.versions or (self.open_since,):
            Version(str(version))
        if self.fixed_in_build:
            if len(words := self.fixed_in_build.split()) != 2:
                raise ValueError('fixed_in_build is a version and a build, such as "4.9.1 cu13"')
            Version(words[0])
        for each in self.trigger:
            triggers.parse(each)

    @property
    def affected(self) -> str:
        versions = ", ".join(self.versions) or f"{self.open_since} and later (still open)"
        text = f"{self.toolchain} {versions}" + (f" ({self.libraries})" if self.libraries else "")
        return text + (f", but fixed in {self.fixed_in_build}" if self.fixed_in_build else "")

    @property
    def upstream(self) -> str:
        """What the toolchain's own tracker has on this issue, as a phrase."""
        if self.link_kind is LinkKind.RELATED:
            return f"related: {self.link}"
        return f"{self.link_kind} {self.link}".strip()

    def affects(self, toolchain: Identity | None) -> bool:
        """Whether the issue is listed for this version and build."""
        if toolchain is None or toolchain.name != self.toolchain:
            return False
        if self.libraries and not fnmatchcase(toolchain.libraries or "", self.libraries):
            return False
        try:
            version = Version(toolchain.version)
        except InvalidVersion:
            return False
        if self.fixed_in_build:
            since, build = self.fixed_in_build.split()
            if toolchain.libraries == build and version >= Version(since):
                return False
        if self.open_since:
            return version >= Version(self.open_since)
        return version in map(Version, self.versions)

    def neighbours(self, toolchain: Identity | None) -> list[Identity]:
        """For a version with no record, the nearest recorded one on each side."""
        if toolchain is None or toolchain.name != self.toolchain:
            return []
        found = neighbours(toolchain.version, self.recorded)
        return [replace(toolchain, version=each) for each in found]

    def listed_beside(self, toolchain: Identity | None) -> tuple[str, ...]:
        """If this version is not listed: the nearest recorded or listed ones that have it."""
        if toolchain is None or toolchain.name != self.toolchain or self.affects(toolchain):
            return ()
        others = tuple(v for v in (*self.recorded, *self.versions) if v != toolchain.version)
        around = neighbours(toolchain.version, others)
        return tuple(each for each in around if self.affects(replace(toolchain, version=each)))

    def is_inherited(self, toolchain: Identity | None) -> bool:
        """Whether the version has no record, and all of its neighbours have the issue."""
        around = self.neighbours(toolchain)
        if not (toolchain and around) or toolchain.version in self.versions:
            return False
        return all(map(self.affects, around))

    def applies_to(self, toolchain: Identity | None) -> bool:
        return self.affects(toolchain) or self.is_inherited(toolchain)

    def may_apply_to(self, toolchain: Identity | None) -> bool:
        """Whether the version has the issue, or has no record and one neighbour that does."""
        return any(map(self.affects, [toolchain, *self.neighbours(toolchain)]))

    def is_for(self, target: str) -> bool:
        return not self.targets or any(matches(each, target) for each in self.targets)

    def names(self, case_id: str) -> bool:
        return any(matches(pattern, case_id) for pattern in self.cases)

    def explains(self, case: Case, toolchain: Identity | None) -> bool:
        """Whether every condition matches, so that the issue hides nothing new."""
        return self.describes(case) and (
            self.affects(toolchain) or self._is_inherited_exactly(case, toolchain)
        )

    def describes(self, case: Case) -> bool:
        """Whether the failure is like this issue's, on whatever version."""
        return (
            (self.is_exactly(case) or (self.race and _ends_as_a_race(case)))
            and not case.mutant
            and (self.names(case.id) or self.names(case.subtest_of or case.id))
        )

    def is_exactly(self, case: Case) -> bool:
        """Whether the case has the listed outcome, message and answer."""
        return (
            case.outcome is self.outcome
            and self.message in case.message
            and (not self.answers or wrong_answers.is_listed(case, self.answers, self.error_maps))
        )

    def _is_inherited_exactly(self, case: Case, toolchain: Identity | None) -> bool:
        """A version with no record must give the very answer, not a message or a race's pattern."""
        exact = tuple(each for each in self.answers if "*" not in each)
        return (
            self.is_inherited(toolchain)
            and self.is_exactly(case)
            and wrong_answers.SEED not in (case.extra or {})
            and wrong_answers.is_listed(case, exact, self.error_maps)
        )

    @property
    def is_bug(self) -> bool:
        """Whether the toolchain is at fault, in a stock install."""
        return self.kind is IssueKind.BUG and not self.provoked

    @property
    def is_severe(self) -> bool:
        """Whether the bug gives a wrong result, a fault, a hang or a crash unprovoked."""
        return self.outcome in SEVERE and not self.provoked

    def is_gone(self, record: Record) -> bool:
        """Whether the record has cases of this issue, and they all got past the failure."""
        outcomes = {case.outcome for case in record.cases if self.names(case.id)}
        return bool(outcomes) and all(gets_past(self.outcome, each) for each in outcomes)

    def fixed_in(self, record: Record) -> bool:
        """Whether the issue is listed for the record's version, and yet is gone from it.

        A race that passes is not gone.
        """
        return self.affects(record.run.toolchain) and not self.race and self.is_gone(record)


def _ends_as_a_race(case: Case) -> bool:
    """A compiler that hangs is no race of a kernel."""
    # The message of a flaky case begins with the outcome of its first attempt.
    first = case.message.partition(",")[0] if case.outcome is Outcome.FLAKY else case.outcome
    return first in _RACE_ENDINGS and case.phase not in (Phase.IMPORT, Phase.COMPILE)


@functools.cache
def neighbours(version: str, recorded: tuple[str, ...]) -> tuple[str, ...]:
    """The recorded versions on either side of this one. Empty if it is recorded itself."""
    try:
        own = Version(version)
    except InvalidVersion:
        return ()
    if own in map(Version, recorded):
        return ()
    ordered = sorted(recorded, key=Version)
    older = [each for each in ordered if Version(each) < own]
    return (*older[-1:], *ordered[len(older) :][:1])


def gets_past(failure: Outcome, outcome: Outcome) -> bool:
    """Whether a case with this outcome shows that it no longer has that failure.

    A build says nothing of a launch, and generated source nothing of its compiler. A skip or a
    refusal shows nothing, since the case still does not work.
    """
    return EVIDENCE.get(outcome, 0) >= EVIDENCE[_ENOUGH.get(failure, Outcome.PASSED)]


def matches(pattern: str, case_id: str) -> bool:
    """Match a whole id. Only `*` is special, since ids are full of brackets."""
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), case_id))


def explain(
    issues: Iterable[KnownIssue], case: Case, toolchain: Identity | None
) -> KnownIssue | None:
    """The first issue that lists this very failure, or else a race that covers the case."""
    found = (issue for issue in issues if issue.explains(case, toolchain))
    return max(found, key=lambda issue: issue.is_exactly(case), default=None)


@dataclass(frozen=True)
class _File:
    issue: tuple[KnownIssue, ...] = ()
    #: For each toolchain, the versions that have a record. Others inherit from them.
    recorded: Mapping[str, tuple[str, ...]] | None = None

    def __post_init__(self) -> None:
        for versions in (self.recorded or {}).values():
            for version in versions:
                Version(version)


def files_of(path: Path) -> list[Path]:
    """This file, or all the TOML files under this folder."""
    if not (files := sorted(path.rglob("*.toml"), key=str) if path.is_dir() else [path]):
        raise InputError(f"{path} has no .toml file")
    return files


def read_known_issues(path: Path = BUILT_IN) -> tuple[KnownIssue, ...]:
    read = [_read_file(file) for file in files_of(path)]
    recorded = {name: each for file in read for name, each in (file.recorded or {}).items()}
    listed = (issue for file in read for issue in file.issue)
    issues = tuple(replace(each, recorded=recorded.get(each.toolchain, ())) for each in listed)
    if repeated := [id for id, count in Counter(each.id for each in issues).items() if count > 1]:
        raise InputError(f"{path}: two issues have the same id, {repeated[0]!r}")
    return issues


def issues_of(toolchain: Identity | None) -> tuple[KnownIssue, ...]:
    """The built-in issues that apply to this version."""
    listed = read_known_issues() if toolchain else ()
    return tuple(issue for issue in listed if issue.applies_to(toolchain))


@functools.cache
def _parse(text: str) -> _File:
    return schema.load(_File, tomllib.loads(text), strict=True)


def _read_file(path: Path) -> _File:
    try:
        return _parse(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
