"""Regressions that the user accepts for a time, from `[[tool.kernelgate.waivers]]`."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import date
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion

from kernelgate import schema
from kernelgate.errors import InputError
from kernelgate.gate.change import Kind
from kernelgate.known_issues import matches
from kernelgate.outcomes import NO_ANSWER, Outcome
from kernelgate.pins.files import File
from kernelgate.records import Identity

ABSENT = "absent"
_WAIVABLE = sorted({*Outcome, ABSENT, *Kind} - NO_ANSWER)
#: A waiver that names no outcome covers only these, which cannot reach production unnoticed.
_BY_DEFAULT = (Outcome.COMPILE_ERROR, Outcome.IMPORT_ERROR)


@dataclass(frozen=True)
class Waiver:
    #: A whole case id, in which `*` stands for any text.
    case: str
    reason: str
    #: The last day on which it holds.
    expires: date
    #: The one outcome of the candidate that it accepts, or `absent`, or a kind of finding.
    outcome: str | None = None
    #: The candidate's toolchain must fit this specifier.
    versions: str | None = None

    def __post_init__(self) -> None:
        if not re.search(r"[^\W_]", self.case):
            raise ValueError(f"case = {self.case!r} names no case in particular")
        if not self.reason.strip():
            raise ValueError("reason must not be empty")
        if self.outcome not in (None, *_WAIVABLE):
            raise ValueError(f"outcome must be one of {', '.join(_WAIVABLE)}")
        SpecifierSet(self.versions or "")

    def is_in_force(self, today: date, toolchain: Identity | None) -> bool:
        return today <= self.expires and self.is_for(toolchain)

    def is_for(self, toolchain: Identity | None) -> bool:
        if not self.versions or not toolchain:
            return not self.versions
        try:
            return SpecifierSet(self.versions).contains(toolchain.version, prereleases=True)
        except InvalidVersion:
            return False

    def covers(self, case_id: str, candidate: Outcome | Kind | None) -> bool:
        return matches(self.case, case_id) and (candidate or ABSENT) in self.accepted

    @property
    def accepted(self) -> tuple[str, ...]:
        return (self.outcome,) if self.outcome else _BY_DEFAULT


def complaint(
    waiver: Waiver, outcomes: Mapping[str, Outcome | None], today: date, toolchain: Identity | None
) -> str:
    """Why it covered nothing, given the candidate's outcome of each case."""
    if today > waiver.expires:
        return f"it expired on {waiver.expires}"
    named = {outcomes[case_id] or ABSENT for case_id in outcomes if matches(waiver.case, case_id)}
    if not named:
        inside = (f"{waiver.case}[*]", f"{waiver.case}::*")
        near = [whole for whole in inside if any(matches(whole, each) for each in outcomes)]
        near = near or difflib.get_close_matches(waiver.case, list(outcomes), n=1)
        return "it matches no case" + (f"; did you mean {near[0]}?" if near else "")
    if not waiver.is_for(toolchain):
        return f"it is for versions {waiver.versions}"
    found = ", ".join(sorted(named))
    of_outcome = waiver.outcome not in set(Kind)
    if of_outcome and named.isdisjoint(waiver.accepted) and named != {Outcome.PASSED}:
        return f"it accepts {' or '.join(waiver.accepted)}, and the candidate has {found}"
    return f"it is stale: it has no regression to cover (the candidate has {found})"


def find_waivers(folder: Path) -> Path | None:
    """The nearest pyproject.toml, if it mentions us. The search ends at the top of a checkout."""
    for each in (folder, *folder.parents):
        if (path := each / "pyproject.toml").is_file():
            return path if "kernelgate" in File(path).text() else None
        if (each / ".git").exists():
            break
    return None


def read_waivers(path: Path) -> tuple[Waiver, ...]:
    tools = File(path).toml().get("tool", {})
    table = tools.get("kernelgate", {}) if isinstance(tools, dict) else {}
    where = "tool.kernelgate"
    try:
        _check_keys(table, ["waivers"])
        entries = table.get("waivers", [])
        if not isinstance(entries, list):
            raise ValueError("write each waiver under [[tool.kernelgate.waivers]]")
        waivers = []
        for number, entry in enumerate(entries, 1):
            where = f"waiver {number}"
            _check_keys(entry, [field.name for field in fields(Waiver)])
            waivers.append(schema.load(Waiver, entry | {"expires": _day(entry.get("expires"))}))
    except ValueError as error:
        raise InputError(f"{path.name}, {where}: {error}") from None
    return tuple(waivers)


def _check_keys(table: Any, known: list[str]) -> None:
    if not isinstance(table, dict):
        raise ValueError("it must be a table")
    for key in sorted(table.keys() - set(known)):
        near = difflib.get_close_matches(key, known, n=1)
        advice = f"did you mean {near[0]!r}?" if near else f"known: {', '.join(known)}"
        raise ValueError(f"unknown key {key!r}; {advice}")


def _day(value: object) -> date | None:
    try:
        return None if value is None else date.fromisoformat(str(value)[:10])
    except ValueError:
        raise ValueError(f"expires = {value!r} is no date; write it like 2027-03-31") from None
