"""The gate's verdict on every ordered pair of columns.

Whole comparisons would take minutes. So each column's cases are sorted into kinds that are alike
to the gate, and `compare` is asked once about each step from one kind to another, on records cut
down to one example. No rule of the gate is repeated here or in the page.
"""

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse, islice, repeat
from operator import add

from kernelgate.gate import Change, Comparison, Difference, Verdict, compare
from kernelgate.gate.verdict import doubts
from kernelgate.outcomes import Outcome, Require
from kernelgate.records.model import ROOT, Record, enclosing
from kernelgate.report.kernels import contested
from kernelgate.report.standing import Settled


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    doubts: tuple[str, ...]
    #: The place in `Pairs.tables` of the changes of its cases.
    table: int


class _Side:
    def __init__(self, record: Record, scopes: Mapping[str, set[str]]) -> None:
        self.record = record
        run, cases = record.run, record.cases
        #: For each scope, one of the cases in it.
        self.inside = {scope: case.id for case in cases for scope in scopes[case.id]}
        coded = list(islice((case.id for case in cases if case.code), 1))
        #: What the gate asks of the run as a whole when it judges a case.
        self.setting = run.gpu, run.arch, run.target, run.sanitizer, run.suites is None, not coded
        #: With this, a part of the record has results, and has code, if the whole does.
        self._token = coded or list(islice(record.results, 1))
        self.has_code = bool(coded)
        self._bare = functools.cache(lambda case_id: replace(record.results[case_id], code=()))
        self._places = {case_id: at for at, case_id in enumerate(record.results)}
        # The gate's doubts count no passes, so one for each target stands for them all.
        kept = {(c.target,) if c.outcome is Outcome.PASSED else c.id: c.id for c in cases}
        self.brief = Settled(**vars(self.cut_down({ROOT, *kept.values()})))

    def cut_down(self, ids: set[str], bare: Iterable[str] = ()) -> Record:
        """The cases that are `bare` lose their code, which saves the gate much of its time."""
        results = self.record.results
        wanted = {*ids, *self._token, *filter(None, map(self.inside.get, ids))}
        kept = sorted(filter(results.__contains__, wanted), key=self._places.__getitem__)
        part = {case_id: results[case_id] for case_id in kept}
        part |= {
            each: self._bare(each) for each in bare if each in part and each not in self._token
        }
        return Record(self.record.run, part, self.record.cut_off, self.record.gaps)


class Pairs:
    def __init__(self, records: Sequence[Record], ids: Iterable[str]) -> None:
        """`ids` has at least those of the records."""
        known = {ROOT, *ids}
        self.ids = sorted(known)
        self._scopes = {each: known.intersection(enclosing(each)) for each in self.ids}
        self._families = contested(records)
        self._sides = [_Side(record, self._scopes) for record in records]
        self._kinds: dict[Hashable, int] = {}
        by_id = list(zip(*map(self._sort, self._sides), strict=True))
        examples = dict(zip(by_id, self.ids, strict=False))
        places = {kinds: at for at, kinds in enumerate(examples)}
        self._examples = list(examples.values())
        #: Cases of the same kinds in all columns share a row. This has the row of each of `ids`.
        self.rows = [places[kinds] for kinds in by_id]
        #: For each column, the kind in each row.
        self.kinds = list(zip(*examples, strict=True))
        #: A step is the baseline's kind times this, plus the candidate's.
        self.stride = len(self._kinds)
        self._scaled = [[kind * self.stride for kind in kinds] for kinds in self.kinds]
        #: For each pair of settings, the change of each step; None where it is not compared.
        self.tables: list[dict[int, Change | None]] = []
        self._settings: dict[Hashable, int] = {}

    def judge(self, baseline: int, candidate: int, require: Require) -> Judgement:
        old, new = self._sides[baseline], self._sides[candidate]
        at = self._settings.setdefault((require, old.setting, new.setting), len(self.tables))
        if at == len(self.tables):
            self.tables.append({})
        table, steps = self.tables[at], map(add, self._scaled[baseline], self.kinds[candidate])
        examples = dict(zip(steps, self._examples, strict=True))
        if fresh := {examples[step]: step for step in filterfalse(table.__contains__, examples)}:
            families = set(filter(None, map(self._families.get, fresh)))
            ids = set(fresh).union(
                *map(self._scopes.__getitem__, fresh), *(f.places for f in families)
            )
            bare = [each for each in fresh if new.has_code and each not in self._families]
            found = compare(old.cut_down(ids, bare), new.cut_down(ids, bare), require).differences
            changes = {difference.id: difference.change for difference in reversed(found)}
            table.update((step, changes.get(case_id)) for case_id, step in fresh.items())
        met = filter(None, set(map(table.__getitem__, examples)))
        differences = tuple(Difference("", None, None, change) for change in met)
        reasons = tuple(doubts(old.brief, new.brief, require))
        whole = Comparison(old.record, new.record, differences, reasons, require)
        return Judgement(whole.verdict, reasons, at)

    def _sort(self, side: _Side) -> list[int]:
        """The kind of each of `ids`."""
        record, results = side.record, side.record.results
        listed, members = {case.id for case in record.cases}, defaultdict(list)
        for case in results.values():
            if family := self._families.get(case.id):
                members[family].append(case)
        code = {each: self._kind(each.traits(cases, listed)) for each, cases in members.items()}
        scoped = any(case.scope for case in results.values())

        def kind(case_id: str) -> int:
            case = record.find(case_id) if scoped else results.get(case_id)
            place = bool(results), case_id == ROOT, case_id in listed, case_id in side.inside
            if not case:
                return self._kind(place)
            family = self._families.get(case_id)
            kernels = (family.places[case_id], code.get(family)) if family else bool(case.code)
            return self._kind(
                (place, case.outcome, case.target, not case.mutant, kernels, case.timing)
            )

        own = self.ids if scoped else [ROOT, *results, *sorted(side.inside)]
        kinds = {case_id: kind(case_id) for case_id in own}
        absent = self._kind((bool(results), False, False, False))
        return list(map(kinds.get, self.ids, repeat(absent)))

    def _kind(self, traits: Hashable) -> int:
        return self._kinds.setdefault(traits, len(self._kinds))
