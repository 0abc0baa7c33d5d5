"""Keeps the workers busy with new seeds, and reduces what fails meanwhile."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from kernelgate.fuzz.language import Language
from kernelgate.fuzz.reduce import Reduction
from kernelgate.fuzz.results import Result
from kernelgate.fuzz.tasks import Answer, Job, Reply, Step, Task
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.outcomes import Outcome

#: The workers that a running reduction takes from the search. The only one may get twice as many.
_PER_REDUCTION = 4
#: Further failures with no error to tell them apart are only logged.
_MOST_ALIKE = 100
#: The most seconds that the seeds in progress get after the time is up.
_GRACE = 20
#: About the seconds from the lowering of a pack's last program to its results.
_PACK_CLOSING = 7


class Workers(Protocol):
    """See `Pool`."""

    size: int

    @property
    def tasks(self) -> list[Task]: ...
    def submit(self, task: Task) -> None: ...
    def replies(self, seconds: float) -> list[tuple[Task, Reply]]: ...


@dataclass(eq=False)
class Failure:
    seed: int
    reduction: Reduction
    #: The triggers that its seed steered round, as its reduction does too.
    avoided: Sequence[str]
    #: The later seeds that failed with the same error.
    others: list[int] = field(default_factory=list)
    #: The time that its reduction has taken.
    seconds: float = 0.0
    #: Whether it has the trigger of a known issue that an earlier failure has met.
    may_be_met: bool = False
    #: Whether it was found in another env, so that it counts only once it has failed in this one.
    is_foreign: bool = False


@dataclass
class Campaign:
    language: Language
    #: The known issues of the version under test.
    issues: Sequence[KnownIssue]
    avoided: Sequence[str]
    workers: Workers
    #: None where there is no search, and only `failures` are reduced.
    next_seed: int | None
    #: Whether there is a GPU.
    launches: bool = True
    #: Called with each failing seed, its result, and the triggers that it steered round.
    log: Callable[[int, Result, Sequence[str]], None] = lambda *_: None
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    #: The language's names that the seeds have used.
    names: set[str] = field(default_factory=set)
    failures: list[Failure] = field(default_factory=list)
    #: The known issues that a reduced failure is like. Later seeds steer round them.
    met: set[str] = field(default_factory=set)
    #: The time, weighted by the share of the workers that the search and the reductions had.
    search_seconds: float = 0.0
    reduce_seconds: float = 0.0
    #: For each running reduction, the results of its round so far.
    _running: dict[Failure, dict[int, Result]] = field(default_factory=dict)
    _jobs_begun: int = 0

    def run(self, start: float, seconds: float, reduce_share: float) -> Iterator[None]:
        """Yields a few times a second. No reduction starts once they have had their share."""
        size, end = self.workers.size, start + seconds
        self.search_seconds = (last := time.monotonic()) - start
        while True:
            if last < end and self.reduce_seconds < seconds * reduce_share:
                self._start_reductions()
            reducing = min(size, self._share * len(self._running))
            searching = self._search(size - reducing, end)
            if last > end + _GRACE or not (searching or (self._running and last < end)):
                return
            for task, reply in self.workers.replies(0.25):
                self._take(task, reply)
            passed = (now := time.monotonic()) - last
            self.search_seconds += passed * searching / size
            self.reduce_seconds += passed * reducing / size
            for failure in self._running:
                failure.seconds += passed
            last = now
            yield

    @property
    def unanswered(self) -> list[int]:
        """The seeds that are under way. At the end, one of them may be in a compile that hangs."""
        jobs = (task for task in self.workers.tasks if isinstance(task, Job) and task.owner is None)
        return sorted(seed for job in jobs for seed in job.programs)

    def resembled(self, failure: Failure) -> list[str]:
        """The known issues that a failure may be. An unreduced program has too many triggers."""
        reduction = failure.reduction
        if not (reduction.finished and reduction.repeats):
            return []
        return self.language.resembles(self.issues, reduction.program, reduction.result)

    def _search(self, most: int, end: float) -> int:
        """Start seeds until `most` workers search, and return how many do."""
        count = sum(task.owner is None for task in self.workers.tasks)
        until = end - _PACK_CLOSING * (self._pack > 1)
        while count < most and self.next_seed is not None:
            if self._jobs_begun and time.monotonic() > until:
                break
            # The first packs are small, so that results come early, and not all at once.
            self._jobs_begun += 1
            seeds = range(self.next_seed, self.next_seed + min(self._pack, 1 + self._jobs_begun))
            avoided = sorted({*self.avoided, *self.met})
            self.workers.submit(Job(dict.fromkeys(seeds), avoided=avoided, until=until))
            self.next_seed, count = seeds.stop, count + 1
        return count

    @property
    def _share(self) -> int:
        """The workers of each running reduction."""
        has_room = len(self._running) == 1 and self.workers.size >= 4 * _PER_REDUCTION
        return _PER_REDUCTION * (1 + has_room)

    @property
    def _pack(self) -> int:
        """The most seeds of a job. Where programs share nvcc's start, more cost less each."""
        pack = self.language.emitter.dialect.pack
        return pack if pack == 1 else 2 * pack

    def _take(self, task: Task, reply: Reply) -> None:
        if task.owner is None:
            assert isinstance(reply, Answer)
            if reply.result.outcome is not Outcome.NOT_RUN:
                self.outcomes[reply.result.outcome] += 1
            self.names |= reply.names
            if reply.result.failed:
                self._collect(reply.number, reply.result, task.avoided)
            return
        failure = next(each for each in self._running if each.seed == task.owner)
        if isinstance(reply, Answer):
            (results := self._running[failure])[reply.number] = reply.result
            if len(results) == len(failure.reduction.round.programs):
                self._step(failure, [results[number] for number in sorted(results)])
            return
        failure.reduction = reply
        if reply.finished:
            del self._running[failure]
            self.met.update(self.resembled(failure))
            self._note_met()
        else:
            for job in self._jobs(failure):
                self.workers.submit(job)

    def _collect(self, seed: int, result: Result, avoided: Sequence[str]) -> None:
        self.log(seed, result, avoided)
        symptom = result.symptom
        alike = [each for each in self.failures if each.reduction.result.symptom == symptom]
        sound = [each for each in alike if each.reduction.repeats is not False]
        if sound and result.names_its_cause and result.outcome is not Outcome.CRASH:
            sound[0].others.append(seed)
        elif len(alike) < _MOST_ALIKE:
            program = self.language.program(seed, avoided)
            self.failures.append(Failure(seed, Reduction(program, result), avoided))
            if not self.met.issubset(avoided):
                self._note_met()

    def _start_reductions(self) -> None:
        while len(self._running) < max(1, self.workers.size // _PER_REDUCTION):
            waiting = [
                each
                for each in self.failures
                if not (each.reduction.finished or each in self._running)
                and (self.launches or each.reduction.result.before_launch)
            ]
            if not waiting:
                return
            failure = min(waiting, key=self._rank)
            if failure.may_be_met and self._running and self.next_seed is not None:
                return  # The search, which now steers round that issue, will find more.
            self._step(failure, [])

    def _rank(self, failure: Failure) -> tuple[bool, ...]:
        """Wrong results go first. A hang waits, since each of its rounds lasts a deadline."""
        outcome = failure.reduction.result.outcome
        return failure.may_be_met, outcome is Outcome.HANG, outcome is not Outcome.WRONG

    def _note_met(self) -> None:
        triggers = {self.language.triggers[name] for name in self.met}
        for each in self.failures:
            if not (each.may_be_met or each.reduction.finished):
                each.may_be_met = any(trigger(each.reduction.program) for trigger in triggers)

    def _step(self, failure: Failure, results: Sequence[Result]) -> None:
        self._running[failure] = {}
        self.workers.submit(Step(failure.seed, failure.reduction, results, failure.avoided))

    def _jobs(self, failure: Failure) -> Iterator[Job]:
        round, seed = failure.reduction.round, failure.seed
        for number, program in enumerate(round.alone):
            yield Job({number: program}, seed, fresh=number == 0)
        candidates = list(enumerate(round.candidates, len(round.alone)))
        shared = min(self.workers.size, self._share - len(round.alone))
        count = len(candidates) if self._pack == 1 else min(shared, len(candidates))
        launches = not failure.reduction.result.before_launch
        for first in range(count):
            yield Job(dict(candidates[first::count]), seed, launches=launches)
