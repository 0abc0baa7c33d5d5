"""Measures launches with CUDA events, from a cold L2 and without the host's latency."""

import functools
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from kernelgate.case.phases import phase
from kernelgate.records.model import Timing
from kernelgate.records.outcomes import Phase

#: Samples of a launch: the fewest, and the most that are taken while `SECONDS` last.
FEWEST, MOST = 7, 50
SECONDS = 0.25
#: Of a case's launches, only the first so many are timed.
MOST_LAUNCHES = 16

#: The GPU spins for about this many milliseconds while the host queues the launch. Each time that
#: the host is late, the next is tried. A launch that is late for all of them waits for the GPU.
_LEADS = (1, 4, 16, 48, 48)
_CYCLES_PER_MILLISECOND = 2_000_000
#: The L2 is in parts, and does not evict in strict order.
_L2_SIZES = 4
#: Events can tie when there is nothing between them.
_SHORTEST = 0.01

_cuda: Any = torch.cuda  # Its events have no annotations.


class Stopwatch:
    """The samples of one launch, on torch's current stream."""

    def __init__(self) -> None:
        self.microseconds: list[float] = []
        self._misses = 0

    @property
    def _includes_host(self) -> bool:
        return self._misses == len(_LEADS)

    @contextmanager
    def lap(self) -> Iterator[None]:
        """Gives a sample, unless the GPU had to wait for the host and a longer lead may help."""
        start, end = (_cuda.Event(enable_timing=True) for _ in range(2))
        filler = _filler()
        _cuda.synchronize()
        if not self._includes_host:
            _cuda._sleep(_LEADS[self._misses] * _CYCLES_PER_MILLISECOND)
        filler.sum()  # A write would leave dirty lines, for the kernel to pay for.
        start.record()
        yield
        end.record()
        late = start.query()
        _cuda.synchronize()
        if self._includes_host or not late:
            self.microseconds.append(max(_SHORTEST, 1000 * start.elapsed_time(end)))
        if late and not self._includes_host:
            self._misses += 1
            if self._includes_host:
                self.microseconds.clear()
        elif self._misses == len(_LEADS) - 1:
            self._misses -= 1  # Only two misses in a row prove that it waits.

    def result(self, name: str) -> Timing:
        low, median, high = statistics.quantiles(self.microseconds, n=4)
        count, gpu = len(self.microseconds), _cuda.get_device_name()
        return Timing(name, round(median, 2), round(high - low, 2), count, gpu, self._includes_host)


def sample(once: Callable[[], int]) -> None:
    """Repeat `once`, which gives the number of samples so far, until there are enough."""
    count, until = 0, time.monotonic() + SECONDS
    while count < FEWEST or (count < MOST and time.monotonic() < until):
        with phase(Phase.TIMING):
            count = once()


def measure(
    launch: Callable[[], object], name: str = "", reset: Callable[[], object] = lambda: None
) -> Timing:
    """`reset` comes before each launch, and is not timed."""
    stopwatch = Stopwatch()

    def once() -> int:
        reset()
        with stopwatch.lap():
            launch()
        return len(stopwatch.microseconds)

    sample(once)
    return stopwatch.result(name)


@functools.cache
def _filler() -> torch.Tensor:
    size = _cuda.get_device_properties(_cuda.current_device()).L2_cache_size
    filler = torch.ones(_L2_SIZES * size // 4, dtype=torch.float32, device="cuda")
    filler.sum()  # The first call of a kernel loads it, which can wait for the GPU.
    _cuda._sleep(1)
    return filler
