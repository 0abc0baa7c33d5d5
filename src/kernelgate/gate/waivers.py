"""Regressions that the user accepts for a time."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion

from kernelgate.records import Identity
from kernelgate.records.known_issues import matches
from kernelgate.records.outcomes import NO_ANSWER, Outcome

ABSENT = "absent"
#: The values of a waiver's `outcome`, apart from the topics of the rules.
OUTCOMES = {*Outcome, ABSENT} - NO_ANSWER
#: A waiver that names no outcome covers only these, which cannot reach production unnoticed.
_BY_DEFAULT = (Outcome.COMPILE_ERROR, Outcome.IMPORT_ERROR)


@dataclass(frozen=True)
class Waiver:
    #: A whole case id, in which `*` stands for any text.
    case: str
    reason: str
    #: The last day on which the waiver holds.
    expires: date
    #: The one outcome of the candidate that is accepted, or `absent`, or a rule's topic.
    outcome: str | None = None
    #: The candidate's toolchain must fit this specifier.
    versions: str | None = None

    def __post_init__(self) -> None:
        if not re.search(r"[^\W_]", self.case):
            raise ValueError(f"case = {self.case!r} names no case in particular")
        if not self.reason.strip():
            raise ValueError("reason must not be empty")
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

    def covers(self, case_id: str, candidate: str | None) -> bool:
        return matches(self.case, case_id) and (candidate or ABSENT) in self.accepted

    @property
    def accepted(self) -> tuple[str, ...]:
        return (self.outcome,) if self.outcome else _BY_DEFAULT


def why_unused(
    waiver: Waiver, outcomes: Mapping[str, Outcome | None], today: date, toolchain: Identity | None
) -> str:
    """Why the waiver covered nothing, given the candidate's outcome of each case."""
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
    of_outcome = waiver.outcome in (None, *OUTCOMES)
    if of_outcome and named.isdisjoint(waiver.accepted) and named != {Outcome.PASSED}:
        return f"it accepts {' or '.join(waiver.accepted)}, and the candidate has {found}"
    return f"it is stale: it has no regression to cover (the candidate has {found})"
