"""Finds the cases that a column never ran.

A record lists only the cases that its own run selected, so the missing ones are found by comparing
it with the other columns and with the installed suites.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from kernelgate.records import INSTALL, Record
from kernelgate.report.data import WHOLE_ENV, MergedRun, ReportData, toolchain_of
from kernelgate.toolchains import TOOLCHAINS

#: A run of an older version of a suite still counts as whole if it lacks at most this share of the
#: suite's test functions, since they may have been added later.
MAX_ADDED_SHARE = 1 / 3


@dataclass(frozen=True)
class MissingCases:
    """The part of one suite that a column has no result for."""

    #: The cases that another column has from the same version of the suite, with their targets.
    cases: Mapping[str, str] = field(default_factory=dict)
    #: Further test functions of the installed suite that have no result.
    tests: int = 0
    #: Test functions with no result that are taken as added since the run. Not part of `tests`.
    added: int = 0

    def __bool__(self) -> bool:
        return bool(self.cases or self.tests)


class Coverage:
    def __init__(self, data: ReportData) -> None:
        self._data = data
        #: By toolchain, suite and digest: each case's target, or None for that of its run.
        self._seen: dict[tuple[str, str, str | None], dict[str, str | None]] = defaultdict(dict)
        #: For each column, by suite, the digest of the suite that gave its newest result.
        self.versions: dict[MergedRun, dict[str, str | None]] = {}
        for column in data.columns:
            name, suite_of = toolchain_of(column.run), data.suite_of
            by_age = sorted(column.sources, key=lambda case_id: column.sources[case_id].started)
            newest = {suite_of[case_id]: case_id for case_id in by_age}
            self.versions[column] = {s: data.suite_digest(column, id) for s, id in newest.items()}
            for case in column.record.cases:
                if not (case.scope or case.subtest_of) and case.target != INSTALL:
                    seen = self._seen[name, suite_of[case.id], data.suite_digest(column, case.id)]
                    seen[case.id] = None if case.target == column.run.target else case.target

    def suites(self, toolchain: str) -> list[str]:
        """The suites that every column of the toolchain is expected to have.

        These are the suites with a result in any column and, if one of them is built in, all of
        the toolchain's built-in suites.
        """
        columns = self._data.toolchains[toolchain]
        names = {suite for column in columns for suite in self.versions[column]} - {WHOLE_ENV}
        if toolchain in TOOLCHAINS and names & self._data.suites.keys():
            names.update(self._data.suites.keys() & TOOLCHAINS[toolchain].suites)
        return sorted(names)

    def latest(self, column: MergedRun) -> Record:
        """The column's record, without the results that came from an earlier suite version."""
        data, versions = self._data, self.versions[column]
        results = {
            case_id: case
            for case_id, case in column.record.results.items()
            if data.suite_digest(column, case_id) == versions[data.suite_of[case_id]]
        }
        whole = len(results) == len(column.record.results)
        return column.record if whole else replace(column.record, results=results)

    def missing(self, column: MergedRun, record: Record) -> dict[str, MissingCases]:
        """By suite, the cases missing from `record`: the column's record, or a part of it."""
        name, versions = toolchain_of(column.run), self.versions[column]
        tried = {case_id.partition("[")[0] for case_id in record.results}
        scoped = any(case.scope for case in record.results.values())
        missing = {}
        for suite in self.suites(name):
            seen = self._seen.get((name, suite, versions.get(suite)), {})
            built_in = self._data.suites.get(suite)
            absent = [
                *(seen.keys() - record.results.keys()),
                *(built_in.tests - tried if built_in else ()),
            ]
            absent = [each for each in absent if not (scoped and record.find(each))]
            cases = {id: seen[id] or record.run.target or "" for id in absent if id in seen}
            tests = set(absent) - cases.keys() - {id.partition("[")[0] for id in cases}
            older = built_in and versions.get(suite) != built_in.digest
            grown = built_in and older and len(tests) <= MAX_ADDED_SHARE * len(built_in.tests)
            # A run names every built-in suite that it could have run.
            new = built_in and record.run.suites and suite not in record.run.suites
            missing[suite] = (
                MissingCases(cases, added=len(tests))
                if grown or new
                else MissingCases(cases, len(tests))
            )
        return missing
