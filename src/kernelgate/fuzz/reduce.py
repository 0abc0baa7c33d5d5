"""Shrinks a failing program, in rounds whose candidates can all run at once.

A round lasts as long as its slowest compile, so there must be few. A round tries single edits, the
largest first. The next tries together those that kept the failure and, on the guess that this
works, single edits of their result.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from kernelgate.fuzz.arithmetic import Undefined
from kernelgate.fuzz.edits import Edit, apply, edits, size
from kernelgate.fuzz.generate import Allowed
from kernelgate.fuzz.interpret import answers
from kernelgate.fuzz.program import Program
from kernelgate.fuzz.results import Result

#: The most single edits of a round. A program of a size up to `_SMALL` compiles fast, so gets more.
_WIDTH, _SMALL_WIDTH, _SMALL = 16, 40, 250
_COMBINATIONS, _CONTROLS = 5, 3

Tried = list[tuple[Edit, Program]]


@dataclass(frozen=True)
class Round:
    #: Programs that must each be compiled by itself, as a script will be. The first is the failure.
    alone: Sequence[Program] = ()
    candidates: Sequence[Program] = ()

    @property
    def programs(self) -> list[Program]:
        return [*self.alone, *self.candidates]


class Reduction:
    """`program` and `result` are always the smallest failure so far, so it can stop at any time."""

    def __init__(self, program: Program, result: Result) -> None:
        self.program, self.result = program, result
        #: A program that is one edit away from `program`, and does not fail.
        self.control: Program | None = None
        #: Whether the failure came again when its program was built and run by itself.
        self.repeats: bool | None = None
        #: Whether the program was then good, and no edit of it failed alike.
        self.is_gone = False
        self.finished = False
        #: The programs whose results `advance` needs next.
        self.round = Round()
        self._whole, self._base = (program, result), program
        self._tried: Tried = []
        #: By its key, each edit that lost the failure, and whether its program was then good.
        self._useless: dict[Hashable, bool] = {}

    def advance(self, results: Sequence[Result], allowed: Allowed) -> None:
        """Take the results of `round`, and finish or plan the next."""
        previous, alone = self.round, len(self.round.alone)
        if not previous.programs:
            self.round = Round([self.program], self._candidates([], allowed))
        elif self.repeats is not None and alone:
            self._finish(results)
        else:
            if alone:
                self._confirm(results)
            if not self.finished:
                found = dict(zip(previous.candidates, results[alone:], strict=True))
                self._shrink(found, allowed)

    def _confirm(self, results: Sequence[Result]) -> None:
        """A race may miss once, so a candidate's failure is reason enough to go on."""
        if (again := results[0]).failed:
            self.result, self._whole = again, (self.program, again)
        self.repeats, self.finished = again.failed, not any(map(self._keeps, results))
        self.is_gone = self.finished and again.good

    def _shrink(self, results: dict[Program, Result], allowed: Allowed) -> None:
        failing = {program: result for program, result in results.items() if self._keeps(result)}
        if self._base in failing or self._base == self.program:
            self._useless |= {e.key: results[p].good for e, p in self._tried if p not in failing}
        if failing and size(least := min(failing, key=size)) < size(self.program):
            self.program, self.result = least, failing[least]
        together = self._together([edit for edit, p in self._tried if p in failing], allowed)
        if candidates := self._candidates(together, allowed):
            self.round = Round((), candidates)
            return
        nearest = _smaller(self.program, edits(self.program))[::-1]
        nearest.sort(key=lambda each: not self._useless.get(each[0].key))
        self.round = Round([self.program, *(p for _, p in _valid(nearest, _CONTROLS, allowed))])

    def _finish(self, results: Sequence[Result]) -> None:
        (again, *others), controls = results, self.round.alone[1:]
        if self._keeps(again):
            good = (p for p, result in zip(controls, others, strict=True) if result.good)
            self.result, self.control = again, next(good, None)
        elif not self.repeats:
            self.program, self.result = self._whole
        self.repeats, self.finished = self._keeps(again), True

    def _keeps(self, result: Result) -> bool:
        return result.failed and result.symptom == self.result.symptom

    def _candidates(self, together: list[Program], allowed: Allowed) -> list[Program]:
        base = self._base = together[-1] if together else self.program
        untried = (edit for edit in edits(base) if edit.key not in self._useless)
        width = _SMALL_WIDTH if size(base)[0] <= _SMALL else _WIDTH
        self._tried = _valid(_smaller(base, untried), width, allowed)
        return [*together, *(program for _, program in self._tried)]

    def _together(self, kept: list[Edit], allowed: Allowed) -> list[Program]:
        """A few of: the first two edits together, the first three, and so on, without clashes."""
        chosen, programs = kept[:1], [self.program]
        for edit in kept[1:]:
            program = apply(self._base, [*chosen, edit])
            if size(program) < size(programs[-1]) and _is_valid(program, allowed):
                chosen.append(edit)
                programs.append(program)
        return programs[: 0 : -1 - (len(programs) - 1) // _COMBINATIONS][::-1]


def _valid(tried: Tried, most: int, allowed: Allowed) -> Tried:
    return list(islice((each for each in tried if _is_valid(each[1], allowed)), most))


def _is_valid(program: Program, allowed: Allowed) -> bool:
    try:
        return allowed(program) and bool(answers(program))
    except Undefined:
        return False


def _smaller(base: Program, chosen: Iterable[Edit]) -> Tried:
    """Each distinct program that one of the edits gives, the smallest first."""
    found, limit = {apply(base, [edit]): edit for edit in chosen}, size(base)
    sized = [(size(program), edit, program) for program, edit in found.items()]
    sized.sort(key=lambda each: each[0])
    return [(edit, program) for each, edit, program in sized if each < limit]
