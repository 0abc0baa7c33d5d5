"""What a column was never given to run. A record lists only what its own run selected."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from kernelgate.records import INSTALL, Record
from kernelgate.report.standing import WHOLE_ENV, Standing, Survey, toolchain_of
from kernelgate.toolchains import TOOLCHAINS

#: The share of a suite's test functions that a whole run of an older version may lack.
GROWTH = 1 / 3


@dataclass(frozen=True)
class Lack:
    """Of one suite."""

    #: The cases that another column has from the same version of the suite, with their targets.
    cases: Mapping[str, str] = field(default_factory=dict)
    #: Further test functions of the installed suite that have no result.
    tests: int = 0
    #: Such functions, where they are few enough to have been added since an older run.
    added: int = 0

    def __bool__(self) -> bool:
        return bool(self.cases or self.tests)


class Coverage:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        #: By toolchain, suite and digest: each case's target, or None for that of its run.
        self._seen: dict[tuple[str, str, str | None], dict[str, str | None]] = defaultdict(dict)
        #: For each column, the digest that its newest result of each suite is from.
        self.versions: dict[Standing, dict[str, str | None]] = {}
        for column in survey.columns:
            name, suite_of = toolchain_of(column.run), survey.suite_of
            by_age = sorted(column.sources, key=lambda case_id: column.sources[case_id].started)
            newest = {suite_of[case_id]: case_id for case_id in by_age}
            self.versions[column] = {s: survey.digest(column, id) for s, id in newest.items()}
            for case in column.record.cases:
                if not case.scope and case.target != INSTALL:
                    seen = self._seen[name, suite_of[case.id], survey.digest(column, case.id)]
                    seen[case.id] = None if case.target == column.run.target else case.target

    def suites(self, toolchain: str) -> list[str]:
        """Those with a result on any version; and once a built-in one has, all of its own."""
        columns = self._survey.toolchains[toolchain]
        names = {suite for column in columns for suite in self.versions[column]} - {WHOLE_ENV}
        if toolchain in TOOLCHAINS and names & self._survey.suites.keys():
            names.update(self._survey.suites.keys() & TOOLCHAINS[toolchain].suites)
        return sorted(names)

    def latest(self, column: Standing) -> Record:
        """Without the results that only an earlier version of their suite gave."""
        survey, versions = self._survey, self.versions[column]
        results = {
            case_id: case
            for case_id, case in column.record.results.items()
            if survey.digest(column, case_id) == versions[survey.suite_of[case_id]]
        }
        whole = len(results) == len(column.record.results)
        return column.record if whole else replace(column.record, results=results)

    def lacks(self, column: Standing, record: Record) -> dict[str, Lack]:
        """By suite, what `record` lacks, which is the column's own or a part of it."""
        name, versions = toolchain_of(column.run), self.versions[column]
        tried = {case_id.partition("[")[0] for case_id in record.results}
        scoped = any(case.scope for case in record.results.values())
        lacks = {}
        for suite in self.suites(name):
            seen = self._seen.get((name, suite, versions.get(suite)), {})
            built_in = self._survey.suites.get(suite)
            absent = [
                *(seen.keys() - record.results.keys()),
                *(built_in.tests - tried if built_in else ()),
            ]
            absent = [each for each in absent if not (scoped and record.find(each))]
            cases = {id: seen[id] or record.run.target or "" for id in absent if id in seen}
            tests = set(absent) - cases.keys() - {id.partition("[")[0] for id in cases}
            older = built_in and versions.get(suite) != built_in.digest
            grown = built_in and older and len(tests) <= GROWTH * len(built_in.tests)
            lacks[suite] = Lack(cases, added=len(tests)) if grown else Lack(cases, len(tests))
        return lacks
