"""Times launches on the GPU."""

import statistics
from collections.abc import Callable

import torch


def milliseconds(launch: Callable[[], object], repeats: int = 40) -> float:
    """The median. The launches are queued ahead, so the host's time is left out."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
    for _ in range(10):
        launch()
    events[0].record()
    for event in events[1:]:
        launch()
        event.record()
    torch.cuda.synchronize()
    return statistics.median(map(torch.cuda.Event.elapsed_time, events, events[1:]))


def teraflops(operations: int, launch: Callable[[], object]) -> float:
    return operations / milliseconds(launch) / 1e9
