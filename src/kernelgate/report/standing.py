"""What stands for each column of the matrix: its merged records, and where each result is from."""

import functools
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from packaging.version import InvalidVersion, Version

from kernelgate.known_issues import KnownIssue, explain
from kernelgate.outcomes import FAILURES
from kernelgate.records import ROOT, Case, Record, Run
from kernelgate.records.merge import merge, merge_key
from kernelgate.suite_versions import Suite

WHOLE_ENV = "(the env itself)"
#: Stands for the toolchain of a record that names none.
OTHER = "other"


class Settled(Record):
    """A record that will not change, and is asked the same things thousands of times."""

    @functools.cached_property
    def cases(self) -> list[Case]:
        return super().cases

    @functools.cached_property
    def on_gpu(self) -> list[Case]:
        return super().on_gpu


@dataclass(frozen=True, eq=False)
class Standing:
    #: Names the column in a link, and does not change when other records are added.
    key: str
    record: Record
    #: The records that were merged, oldest first.
    parts: tuple[Record, ...]
    #: By case id, the run that its result is from.
    sources: Mapping[str, Run]
    #: By case id, the known issue that explains its failure.
    issues: Mapping[str, KnownIssue]

    @property
    def run(self) -> Run:
        return self.record.run

    @property
    def warnings(self) -> tuple[str, ...]:
        return ("the record is cut off",) * self.record.cut_off + self.record.gaps

    def provocation(self, case: Case) -> str | None:
        """What was changed on purpose, by the word of the case or of its known issue."""
        issue = self.issues.get(case.id)
        return case.provoked or (issue.title if issue and issue.provoked else None)


class Survey:
    """Everything that a report is made from."""

    def __init__(
        self, records: Iterable[Record], issues: Sequence[KnownIssue], suites: Mapping[str, Suite]
    ) -> None:
        self.records = sorted(records, key=lambda record: (record.run.started, record.run.env))
        self.issues, self.suites = issues, suites
        self.ids = sorted({case_id for record in self.records for case_id in record.results})
        self.suite_of = {case_id: _suite_of(case_id, suites) for case_id in self.ids}
        #: By the id of a known issue, the recorded cases that it names.
        self.named = {issue.id: _named(issue, self.ids) for issue in issues}
        keys: Counter[str] = Counter()
        merged = sorted(merge(self.records), key=lambda record: _order(record.run))
        self.columns = [self._standing(record, keys) for record in merged]

    @functools.cached_property
    def toolchains(self) -> Mapping[str, list[Standing]]:
        groups = defaultdict(list)
        for column in self.columns:
            groups[toolchain_of(column.run)].append(column)
        return groups

    def digest(self, column: Standing, case_id: str) -> str | None:
        """The version of the built-in suite that gave this result."""
        return (column.sources[case_id].suites or {}).get(self.suite_of[case_id])

    def is_older(self, run: Run, suite: str) -> bool:
        """Users' own suites have no digest, and are never older."""
        return suite in self.suites and (run.suites or {}).get(suite) != self.suites[suite].digest

    def about(self, issue: KnownIssue, column: Standing) -> Record:
        """The part of a column that a known issue names."""
        results = column.record.results
        return Record(column.run, {id: results[id] for id in self.named[issue.id] if id in results})

    def _standing(self, merged: Record, keys: Counter[str]) -> Standing:
        run = merged.run
        parts = tuple(each for each in self.records if merge_key(each.run) == merge_key(run))
        sources = dict.fromkeys(merged.results, run) | {
            case_id: part.run
            for part in parts
            for case_id, case in part.results.items()
            if merged.results.get(case_id) is case
        }
        listed = [issue for issue in self.issues if issue.affects(run.toolchain)]
        failed = (case for case in merged.results.values() if case.outcome in FAILURES)
        issues = {c.id: issue for c in failed if (issue := explain(listed, c, run.toolchain))}
        words = [run.env, run.toolchain.version if run.toolchain else None, run.arch or "no-gpu"]
        words += [run.target if run.target != run.arch else None, run.sanitizer]
        key = "@".join(filter(None, words))
        keys[key] += 1
        key += f"@{keys[key]}" if keys[key] > 1 else ""
        return Standing(key, Settled(**vars(merged)), parts, sources, issues)


def toolchain_of(run: Run) -> str:
    return run.toolchain.name if run.toolchain else OTHER


def version_of(run: Run) -> Version:
    try:
        return Version(run.toolchain.version if run.toolchain else "0")
    except InvalidVersion:
        return Version("0")


def label(run: Run) -> str:
    """`3.5.1 cuda12.4` for `cutlass-3.5.1-cuda12.4`. An env of another name keeps it."""
    if not run.toolchain:
        return run.env
    usual = re.fullmatch(rf"{re.escape(run.toolchain.name)}-\d[^-]*(.*)", run.env)
    return f"{run.toolchain.version}{usual[1].replace('-', ' ') if usual else f' {run.env}'}"


def _order(run: Run) -> tuple[object, ...]:
    name = run.toolchain.name if run.toolchain else run.env
    return name, version_of(run), run.env, run.setting, str(run.toolchain)


def _suite_of(case_id: str, suites: Iterable[str]) -> str:
    """The folder of a built-in one, or else the test file."""
    path = case_id.partition("::")[0]
    if not path.startswith("suites/"):
        return WHOLE_ENV if case_id == ROOT else path
    inside = (suite for suite in suites if f"{path}/".startswith(f"suites/{suite}/"))
    return next(inside, path.split("/")[1])


def _named(issue: KnownIssue, ids: Sequence[str]) -> list[str]:
    found: set[str] = set()
    for start in {pattern.partition("*")[0] for pattern in issue.cases}:
        after = islice(ids, bisect_left(ids, start), None)
        found.update(takewhile(lambda case_id: case_id.startswith(start), after))  # noqa: B023
    return sorted(filter(issue.names, found))
