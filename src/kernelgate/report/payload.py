"""What the page's script reads. What repeats is kept once, in a pool, and named by its place."""

import base64
import json
import shlex
import zlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import fields
from operator import attrgetter
from typing import Any

from kernelgate import schema
from kernelgate.gate import Change
from kernelgate.gate.packages import short_hash
from kernelgate.outcomes import Outcome, Phase, Require
from kernelgate.records import Case
from kernelgate.records.code import Code
from kernelgate.records.tally import tally
from kernelgate.report import plots
from kernelgate.report.faces import MARKS, kind_of
from kernelgate.report.history import Entry, history
from kernelgate.report.matrix import Column, Matrix, tables
from kernelgate.report.pairs import Pairs
from kernelgate.report.standing import Standing, Survey, label, toolchain_of

Data = dict[str, Any]

#: The fields of a case that most cases share or lack. Those that nearly all have get an array each.
_DETAIL = [
    field.name
    for field in fields(Case)
    if field.name not in ("id", "seconds", "bound_used", "code", "surface", "shard", "rerun")
]
_detail = attrgetter(*_DETAIL)
_FACTS = [field.name for field in fields(Code) if field.name not in ("loads", "digest")]
_facts = attrgetter(*_FACTS)


class Pool:
    def __init__(self) -> None:
        self.items: list[Any] = []
        self._places: dict[Hashable, int] = {}

    def place(self, key: Hashable, make: Callable[[], Any] | None = None) -> int:
        if (at := self._places.setdefault(key, len(self.items))) == len(self.items):
            self.items.append(make() if make else key)
        return at


def pack(data: Data) -> str:
    """Base64 cannot end the element that holds it, whatever the records say."""
    text = json.dumps(data, separators=(",", ":"))
    return base64.b64encode(zlib.compress(text.encode())).decode()


def unpack(packed: str) -> Data:
    data: Data = json.loads(zlib.decompress(base64.b64decode(packed)))
    return data


class Payload:
    def __init__(self, survey: Survey, matrix: Matrix, pairs: Pairs) -> None:
        self._survey, self._matrix, self._pairs = survey, matrix, pairs
        self._ids = {case_id: at for at, case_id in enumerate(pairs.ids)}
        self._runs = {id(record.run): at for at, record in enumerate(survey.records)}
        self._texts, self._details, self._kernels = Pool(), Pool(), Pool()

    def data(self) -> Data:
        survey, matrix = self._survey, self._matrix
        issues = {issue.id: issue for issue in survey.issues}
        places = range(len(survey.columns))
        verdicts = [[self._verdicts(old, new) for new in places] for old in places]
        return {
            "outcomes": {each: _outcome(each) for each in Outcome},
            "marks": MARKS,
            "builtIn": sorted(survey.suites),
            "ids": self._pairs.ids,
            "suites": [self._texts.place(survey.suite_of.get(id, "")) for id in self._ids],
            "toolchains": [
                [table.toolchain, [at for band in table.bands.values() for at in band]]
                for table in tables(matrix)
            ],
            "columns": list(map(self._column, places, survey.columns, matrix.columns)),
            "runs": [self._entry(entry) for entry in history(survey)],
            "issues": [
                schema.dump(issues[span.issue])
                | schema.dump(span)
                | {"from": span.start, "to": span.end}
                for span in matrix.spans
            ],
            "verdicts": verdicts,
            "rows": self._pairs.rows,
            "stride": self._pairs.stride,
            "changes": [_changes(table) for table in self._pairs.tables],
            "speeds": schema.dump(list(plots.speeds(survey))),
            "compiles": schema.dump(list(plots.compile_times(survey))),
            "texts": self._texts.items,
            "details": self._details.items,
            "facts": [*_FACTS, "loads"],
            "kernels": self._kernels.items,
        }

    def _verdicts(self, old: int, new: int) -> list[Any]:
        """By the default rule and, where a side had no GPU, by `--require compile` too."""
        if old == new:
            return []
        on_gpus = all(self._survey.columns[at].run.arch for at in (old, new))
        rules = [Require.RUN] if on_gpus else [Require.RUN, Require.COMPILE]
        judged = (self._pairs.judge(old, new, require) for require in rules)
        return [[j.verdict.name, j.table, list(map(self._texts.place, j.doubts))] for j in judged]

    def _column(self, at: int, column: Standing, summary: Column) -> Data:
        run = column.run
        cases = sorted(column.record.results.values(), key=attrgetter("id"))
        catches = {mutant.id: mutant.catch for mutant in summary.mutants}
        own = self._runs[id(column.parts[-1].run)]
        return {
            "key": column.key,
            "env": run.env,
            "toolchain": toolchain_of(run),
            "label": label(run),
            "setting": run.setting,
            "target": run.target or "",
            "run": own,
            "runs": [self._runs[id(part.run)] for part in column.parts],
            "warnings": column.warnings,
            "fixed": summary.fixed,
            "listed": [issue.id for issue in self._survey.issues if issue.affects(run.toolchain)],
            "cases": self._steps(case.id for case in cases),
            "detail": [self._detail(case, column, catches.get(case.id)) for case in cases],
            "source": [self._runs.get(id(column.sources[case.id]), own) for case in cases],
            "bound": [case.bound_used for case in cases],
            "compile": [round(case.seconds.get(Phase.COMPILE, 0), 1) for case in cases],
            "code": [list(map(self._kernel, case.code)) for case in cases],
            "kinds": self._pairs.kinds[at],
        }

    def _steps(self, ids: Iterable[str]) -> list[int]:
        """The place of each id, less that of the one before: runs of 1 take no room."""
        places = [self._ids[case_id] for case_id in ids]
        return [at - before for before, at in zip([0, *places], places, strict=False)]

    def _detail(self, case: Case, column: Standing, catch: str | None) -> int:
        issue = column.issues.get(case.id)
        prefix = case.rerun and case.rerun.removesuffix(shlex.quote(case.id))

        def make() -> Data:
            own = {name: item for name, item in schema.dump(case).items() if name in _DETAIL}
            more = {"issue": issue and issue.id, "catch": catch}
            more["command" if prefix == case.rerun else "prefix"] = prefix
            return own | {name: item for name, item in more.items() if item}

        return self._details.place((_detail(case), issue and issue.id, catch, prefix), make)

    def _kernel(self, code: Code) -> int:
        return self._kernels.place((*_facts(code), tuple((code.loads or {}).items())))

    def _entry(self, entry: Entry) -> Data:
        record, run = entry.record, entry.record.run
        packages = [
            self._texts.place(" ".join(filter(None, (name, version, short_hash(run, name)))))
            for name, version in run.packages.items()
        ]
        left_out = ("packages", "origins", "suites")
        return {name: item for name, item in schema.dump(run).items() if name not in left_out} | {
            "setting": run.setting,
            "packages": packages,
            "tally": tally(record.cases),
            "cutOff": record.cut_off,
            "suites": entry.suites,
            "older": [suite for suite in entry.suites if self._survey.is_older(run, suite)],
            "revised": entry.revised,
            "previous": entry.previous,
            "repeated": entry.repeated,
            "moved": [[each.name, each.baseline, each.candidate] for each in entry.packages],
            "shifts": [
                [
                    self._ids[s.after.id],
                    s.before.outcome,
                    s.after.outcome,
                    s.change,
                    s.before.headline,
                ]
                for s in entry.shifts
            ],
        }


def _outcome(outcome: Outcome) -> Data:
    return {
        "label": outcome.label,
        "kind": kind_of(outcome, False),
        "known": kind_of(outcome, True),
    }


def _changes(table: Mapping[int, Change | None]) -> dict[str, list[int]]:
    """The steps of each change, and under "" those not compared. All others are unchanged."""
    steps: dict[str, list[int]] = {}
    for step, change in sorted(table.items()):
        if change is not Change.UNCHANGED:
            steps.setdefault(change or "", []).append(step)
    return steps
