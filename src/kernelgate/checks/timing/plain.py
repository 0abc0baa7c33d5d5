"""Times a test that has no `gpu` fixture: it is called again and again, with its launches timed.

A launch cannot be replayed on its own there, since nothing says which memory it reads or changes.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from kernelgate.case import hooks
from kernelgate.checks.timing.stopwatch import MOST, MOST_LAUNCHES, Stopwatch, measure, sample
from kernelgate.records.model import Timing

WHOLE = "whole test"


class _Laps:
    """A stopwatch for each launch of the test, in their order."""

    def __init__(self) -> None:
        self.stopwatches: list[Stopwatch] = []
        self.launches, self._inside = 0, False

    @contextmanager
    def lap(self) -> Iterator[None]:
        full = self.launches == MOST_LAUNCHES
        if self._inside or full or torch.cuda.is_current_stream_capturing():
            yield
            return
        if self.launches == len(self.stopwatches):
            self.stopwatches.append(Stopwatch())
        self.launches += 1
        self._inside = True
        try:
            with self.stopwatches[self.launches - 1].lap():
                yield
        finally:
            self._inside = False

    @hooks.hookimpl(wrapper=True, trylast=True)
    def kernel_launch(self) -> Generator[None, Any, Any]:
        with self.lap():
            return (yield)


_running: list[_Laps] = []


@contextmanager
def timed_block() -> Iterator[None]:
    """In a timed test with no `gpu` fixture, the block counts as one launch."""
    with ExitStack() as stack:
        if _running:
            stack.enter_context(_running[0].lap())
        yield


def time_test(test: Callable[[], object], name: Callable[[int], str]) -> list[Timing]:
    """With no launch that can be told apart, the test is timed as a whole."""
    laps = _Laps()

    def once() -> int:
        laps.launches = 0
        test()
        # One that this call did not reach must not keep the calls going for ever.
        del laps.stopwatches[laps.launches :]
        return min((len(each.microseconds) for each in laps.stopwatches), default=MOST)

    hooks.PLUGINS.register(laps)
    _running.append(laps)
    try:
        sample(once)
    finally:
        _running.clear()
        hooks.PLUGINS.unregister(laps)
    if not laps.stopwatches:
        return [measure(test, WHOLE)]
    return [each.result(name(number)) for number, each in enumerate(laps.stopwatches)]
