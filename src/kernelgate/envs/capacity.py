"""How many workers this machine has room for."""

import os
from pathlib import Path

import psutil

#: A container's limit, in cgroups v2 and v1. psutil reports the memory of the whole host.
_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def workers(memory_each: int) -> int:
    """One for each core, as far as the memory goes."""
    cores = len(os.sched_getaffinity(0))
    limits = [path.read_text().strip() for path in _LIMITS if path.exists()]
    free = min([psutil.virtual_memory().available, *(int(n) for n in limits if n.isdigit())])
    return max(1, min(cores, free // memory_each)) if memory_each else cores
