"""Hands cases to xdist's workers as late as possible, so that none waits behind a long compile.

A worker starts a case only once it knows the next. So the same index sent again is a signal, which
`ProxyItems` reads: once, that nothing follows for now; twice, that the worker may free its memory.
"""

import random
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from kernelgate.runner.isolation.messages import Planned

#: After this many failures in a row, a kernel's cases may be split: each needs a new process.
_FAILURES_TO_SPLIT = 2
#: A case that is quicker than this has neither compiled a kernel nor waited for one.
_COMPILE_SECONDS = 0.2


@dataclass
class _Worker:
    #: The indexes of the cases that were sent and are not finished. None is a signal.
    sent: deque[int | None] = field(default_factory=deque)
    #: The cases to send next.
    assigned: deque[int] = field(default_factory=deque)
    last: int | None = None
    signals: int = 0
    #: How many kernels the run had when the running case began.
    kernels_before: int = 0

    @property
    def busy(self) -> bool:
        return any(index is not None for index in self.sent)


class Scheduler:
    """xdist's `Scheduling`. With `look_ahead`, fixtures stay up from one unit to the next."""

    def __init__(
        self, cases: Sequence[Planned], units: Iterable[list[int]], workers: int, look_ahead: bool
    ) -> None:
        self._cases, self._queue = cases, deque(units)
        self._count, self._look_ahead = workers, look_ahead
        self._workers: dict[Any, _Worker] = {}
        self._ready: set[Any] = set()
        self._ids: Sequence[str] = ()
        self._failures: Counter[str | None] = Counter()
        self._started = False
        #: The digest of each kernel that a case has had, with its place in the order of arrival.
        self._kernels: dict[str, int] = {}

    @property
    def nodes(self) -> list[Any]:
        return list(self._workers)

    @property
    def collection_is_completed(self) -> bool:
        return len(self._ready) >= self._count

    @property
    def has_pending(self) -> bool:
        return any(worker.assigned or worker.busy for worker in self._workers.values())

    @property
    def tests_finished(self) -> bool:
        return self.collection_is_completed and not self._queue and not self.has_pending

    def add_node(self, node: Any) -> None:
        self._workers[node] = _Worker()

    def add_node_collection(self, node: Any, collection: Sequence[str], *_groups: object) -> None:
        """Every worker holds proxy items for the same plan."""
        self._ready.add(node)
        self._ids = collection

    def schedule(self) -> None:
        for node, worker in self._workers.items():  # One unit each, before any gets its second.
            if self._queue and node in self._ready and worker.last is None:
                worker.assigned += self._queue.popleft()
        self._started = True
        self._feed_all()

    def note_outcome(self, node: Any, *, failed: bool) -> None:
        """Count the outcome of the case that the worker is finishing."""
        worker = self._workers.get(node)
        if worker and worker.sent and (index := worker.sent[0]) is not None:
            group = self._cases[index].group
            self._failures[group] = self._failures[group] + 1 if failed else 0
            if failed:
                self._feed_all()

    def note_kernels(self, node: Any, digests: Iterable[str], seconds: float) -> None:
        """Part two workers that have needed the same new kernel at the same time.

        One has waited for the other, or compiled it again. A test's parameters repeat their
        pattern, so in the same order the two would meet at every further kernel as well.
        """
        if not ((worker := self._workers.get(node)) and worker.sent):
            return
        known = len(self._kernels)
        places = [self._kernels.setdefault(each, len(self._kernels)) for each in digests]
        met = any(worker.kernels_before <= place < known for place in places)
        if met and seconds > _COMPILE_SECONDS and (index := worker.sent[0]) is not None:
            self._shuffle(worker.assigned, index)

    def _shuffle(self, queue: deque[int], index: int) -> None:
        """Shuffle the cases at the queue's head that are of the same test as case `index`."""
        test, cases = next(groupby(queue, key=self._test), (None, ()))
        if test and test == self._test(index):
            head = [queue.popleft() for _ in list(cases)]
            random.Random(index).shuffle(head)
            queue.extendleft(head)

    def _test(self, index: int) -> str | None:
        case = self._cases[index]
        return None if case.group or case.keeps_order else case.test

    def mark_test_complete(self, node: Any, item_index: int, duration: float = 0) -> None:
        worker = self._workers[node]
        worker.sent.popleft()
        worker.kernels_before = len(self._kernels)
        self._feed(node, worker)

    def mark_test_pending(self, item: str) -> None:
        self._queue.appendleft([self._ids.index(item)])
        self._feed_all()

    def remove_pending_tests_from_node(self, node: Any, indices: Sequence[int]) -> None:
        raise AssertionError("nothing is ever taken back from a worker")

    def remove_node(self, node: Any) -> str | None:
        """Return the id of the case that the worker was running, if it died in one."""
        worker = self._workers.pop(node)
        left = [index for index in worker.sent if index is not None]
        running = self._ids[left.pop(0)] if left else None
        if left or worker.assigned:
            self._queue.appendleft([*left, *worker.assigned])
            self._feed_all()
        return running

    def _feed_all(self) -> None:
        for node, worker in self._workers.items():
            self._feed(node, worker)

    def _feed(self, node: Any, worker: _Worker) -> None:
        if not self._started or node not in self._ready or node.shutting_down:
            return
        batch = []
        while len(worker.sent) < 2:
            if not worker.assigned and (self._look_ahead or not worker.busy):
                worker.assigned += self._queue.popleft() if self._queue else self._take_half()
            if worker.assigned:
                worker.last, worker.signals = worker.assigned.popleft(), 0
                worker.sent.append(worker.last)
            elif worker.last is not None and worker.signals < 2:
                worker.signals += 1
                worker.sent.append(None)
            else:
                break
            batch.append(worker.last)
        if batch:
            node.send_runtest_some(batch)

    def _take_half(self) -> list[int]:
        """Take the second half of the longest queue of cases that need not stay together."""
        queues = (
            worker.assigned
            for worker in self._workers.values()
            if worker.sent and self._may_split(worker.assigned)
        )
        queue = max(queues, key=len, default=deque[int]())
        return [queue.pop() for _ in range((len(queue) + 1) // 2)][::-1]

    def _may_split(self, queue: deque[int]) -> bool:
        ends = (self._cases[queue[0]], self._cases[queue[-1]]) if queue else ()
        return all(
            not case.group or (case.for_kernel and self._failures[case.group] >= _FAILURES_TO_SPLIT)
            for case in ends
        )
