"""Times a test that has no `gpu` fixture: it is called again and again, with its launches timed.

A launch cannot be replayed on its own there, since nothing says which memory it reads or changes.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import torch

from kernelgate.case import Wrapper, hooks
from kernelgate.checks.timing.stopwatch import MAX_LAUNCHES, MAX_SAMPLES, Stopwatch, measure, sample
from kernelgate.records.model import Timing

WHOLE = "whole test"


class _LaunchTimer:
    """A stopwatch for each launch of the test, in their order."""

    def __init__(self) -> None:
        self.stopwatches: list[Stopwatch] = []
        self.launches, self._inside = 0, False

    @contextmanager
    def lap(self) -> Iterator[None]:
        full = self.launches == MAX_LAUNCHES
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
    def kernel_launch(self) -> Wrapper:
        with self.lap():
            return (yield)


_running: list[_LaunchTimer] = []


@contextmanager
def timed_block() -> Iterator[None]:
    """In a timed test with no `gpu` fixture, the block counts as one launch."""
    with ExitStack() as stack:
        if _running:
            stack.enter_context(_running[0].lap())
        yield


def time_test(test: Callable[[], object], name: Callable[[int], str]) -> list[Timing]:
    """Time each launch of the test, or the whole test if no launch is seen."""
    timer = _LaunchTimer()

    def once() -> int:
        timer.launches = 0
        test()
        # A launch that this call did not make would keep the sampling going for ever.
        del timer.stopwatches[timer.launches :]
        return min((len(each.microseconds) for each in timer.stopwatches), default=MAX_SAMPLES)

    hooks.PLUGINS.register(timer)
    _running.append(timer)
    try:
        sample(once)
    finally:
        _running.clear()
        hooks.PLUGINS.unregister(timer)
    if not timer.stopwatches:
        return [measure(test, WHOLE)]
    return [each.result(name(number)) for number, each in enumerate(timer.stopwatches)]
