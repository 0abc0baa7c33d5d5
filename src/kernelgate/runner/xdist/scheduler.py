"""Hands cases to xdist's workers as late as possible, so that none waits behind a long compile.

A worker starts a case only once it knows the next. So the same index sent again is a signal, which
`ProxyItems` reads: once, that nothing follows for now; twice, that the worker may free its memory.
"""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from kernelgate.runner.isolation.messages import Planned

#: A kernel's cases may be parted after so many failures in a row: each needs a new process anyway.
_FAILING = 2


@dataclass
class _Lane:
    #: What the worker has been sent and has not finished. None is a signal.
    sent: deque[int | None] = field(default_factory=deque)
    #: What it is to get next.
    own: deque[int] = field(default_factory=deque)
    last: int | None = None
    signals: int = 0

    @property
    def busy(self) -> bool:
        return any(index is not None for index in self.sent)


class Scheduler:
    """xdist's `Scheduling`. With `look_ahead`, fixtures stay up from one unit to the next."""

    def __init__(
        self, cases: Sequence[Planned], units: Iterable[list[int]], workers: int, look_ahead: bool
    ) -> None:
        self._cases, self._queue = cases, deque(units)
        self._workers, self._look_ahead = workers, look_ahead
        self._lanes: dict[Any, _Lane] = {}
        self._ready: set[Any] = set()
        self._ids: Sequence[str] = ()
        self._failures: Counter[str | None] = Counter()
        self._started = False

    @property
    def nodes(self) -> list[Any]:
        return list(self._lanes)

    @property
    def collection_is_completed(self) -> bool:
        return len(self._ready) >= self._workers

    @property
    def has_pending(self) -> bool:
        return any(lane.own or lane.busy for lane in self._lanes.values())

    @property
    def tests_finished(self) -> bool:
        return self.collection_is_completed and not self._queue and not self.has_pending

    def add_node(self, node: Any) -> None:
        self._lanes[node] = _Lane()

    def add_node_collection(self, node: Any, collection: Sequence[str], *_groups: object) -> None:
        """Every worker holds stand-ins for the same plan."""
        self._ready.add(node)
        self._ids = collection

    def schedule(self) -> None:
        for node, lane in self._lanes.items():  # One unit each, before any gets its second.
            if self._queue and node in self._ready and lane.last is None:
                lane.own += self._queue.popleft()
        self._started = True
        self._feed_all()

    def note(self, node: Any, *, failed: bool) -> None:
        """The outcome of the case that the worker is finishing."""
        lane = self._lanes.get(node)
        if lane and lane.sent and (index := lane.sent[0]) is not None:
            group = self._cases[index].group
            self._failures[group] = self._failures[group] + 1 if failed else 0
            if failed:
                self._feed_all()

    def mark_test_complete(self, node: Any, item_index: int, duration: float = 0) -> None:
        lane = self._lanes[node]
        lane.sent.popleft()
        self._feed(node, lane)

    def mark_test_pending(self, item: str) -> None:
        self._queue.appendleft([self._ids.index(item)])
        self._feed_all()

    def remove_pending_tests_from_node(self, node: Any, indices: Sequence[int]) -> None:
        raise AssertionError("nothing is ever taken back from a worker")

    def remove_node(self, node: Any) -> str | None:
        """The id of the case that it was running, if it died in one."""
        lane = self._lanes.pop(node)
        left = [index for index in lane.sent if index is not None]
        running = self._ids[left.pop(0)] if left else None
        if left or lane.own:
            self._queue.appendleft([*left, *lane.own])
            self._feed_all()
        return running

    def _feed_all(self) -> None:
        for node, lane in self._lanes.items():
            self._feed(node, lane)

    def _feed(self, node: Any, lane: _Lane) -> None:
        if not self._started or node not in self._ready or node.shutting_down:
            return
        batch = []
        while len(lane.sent) < 2:
            if not lane.own and (self._look_ahead or not lane.busy):
                lane.own += self._queue.popleft() if self._queue else self._take_half()
            if lane.own:
                lane.last, lane.signals = lane.own.popleft(), 0
                lane.sent.append(lane.last)
            elif lane.last is not None and lane.signals < 2:
                lane.signals += 1
                lane.sent.append(None)
            else:
                break
            batch.append(lane.last)
        if batch:
            node.send_runtest_some(batch)

    def _take_half(self) -> list[int]:
        """The end of the longest line of cases that need not stay together."""
        lines = (
            lane.own for lane in self._lanes.values() if lane.sent and self._may_part(lane.own)
        )
        line = max(lines, key=len, default=deque[int]())
        return [line.pop() for _ in range((len(line) + 1) // 2)][::-1]

    def _may_part(self, line: deque[int]) -> bool:
        ends = (self._cases[line[0]], self._cases[line[-1]]) if line else ()
        return all(
            not case.group or (case.for_kernel and self._failures[case.group] >= _FAILING)
            for case in ends
        )
