"""Times launches on the GPU."""

import statistics
from collections.abc import Callable

import torch


def teraflops(operations: int, launch: Callable[[], object], repeats: int = 40) -> float:
    """From the median time. The launches are queued ahead, so the host's time is left out."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
    for _ in range(10):
        launch()
    events[0].record()
    for event in events[1:]:
        launch()
        event.record()
    torch.cuda.synchronize()
    milliseconds = statistics.median(map(torch.cuda.Event.elapsed_time, events, events[1:]))
    return operations / milliseconds / 1e9
