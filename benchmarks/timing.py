"""Times launches on the GPU, as timed cases are: docs/measurements.md has the method."""

import functools
from collections.abc import Callable

from kernelgate.checks.timing.gpu_lock import GpuLock
from kernelgate.checks.timing.stopwatch import measure

_lock = functools.cache(GpuLock)


def milliseconds(launch: Callable[[], object]) -> float:
    """The median time of a launch, after one to warm up."""
    launch()
    with _lock().alone():
        return measure(launch).median / 1000


def teraflops(operations: int, launch: Callable[[], object]) -> float:
    return operations / milliseconds(launch) / 1e9
