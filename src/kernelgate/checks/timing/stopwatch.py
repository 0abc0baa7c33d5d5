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

#: A launch gets MIN_SAMPLES, and then more up to MAX_SAMPLES while SAMPLING_SECONDS last.
MIN_SAMPLES, MAX_SAMPLES = 7, 50
SAMPLING_SECONDS = 0.25
#: Of a case's launches, only the first so many are timed.
MAX_LAUNCHES = 16

#: The GPU spins for about this many milliseconds while the host queues the launch. If the host
#: is late, the next value is tried. A launch that is late for all of them must be synchronising.
_HEAD_STARTS = (1, 4, 16, 48, 48)
_CYCLES_PER_MILLISECOND = 2_000_000
#: Read this many times the L2's size to flush it: it does not evict in strict order.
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
        return self._misses == len(_HEAD_STARTS)

    @contextmanager
    def lap(self) -> Iterator[None]:
        """Take a sample, unless the GPU waited for the host and a longer head start may help."""
        start, end = (_cuda.Event(enable_timing=True) for _ in range(2))
        flusher = _cache_flusher()
        _cuda.synchronize()
        if not self._includes_host:
            _cuda._sleep(_HEAD_STARTS[self._misses] * _CYCLES_PER_MILLISECOND)
        flusher.sum()  # A write would leave dirty lines, for the kernel to pay for.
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
        elif self._misses == len(_HEAD_STARTS) - 1:
            self._misses -= 1  # Only two misses in a row prove that the launch synchronises.

    def result(self, name: str) -> Timing:
        low, median, high = statistics.quantiles(self.microseconds, n=4)
        count, gpu = len(self.microseconds), _cuda.get_device_name()
        return Timing(name, round(median, 2), round(high - low, 2), count, gpu, self._includes_host)


def sample(once: Callable[[], int]) -> None:
    """Repeat `once`, which gives the number of samples so far, until there are enough."""
    count, until = 0, time.monotonic() + SAMPLING_SECONDS
    while count < MIN_SAMPLES or (count < MAX_SAMPLES and time.monotonic() < until):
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
def _cache_flusher() -> torch.Tensor:
    size = _cuda.get_device_properties(_cuda.current_device()).L2_cache_size
    flusher = torch.ones(_L2_SIZES * size // 4, dtype=torch.float32, device="cuda")
    flusher.sum()  # The first call of a kernel loads it, which can wait for the GPU.
    _cuda._sleep(1)
    return flusher
