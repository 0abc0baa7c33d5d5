"""Works out how many pytest workers this machine can run."""

import contextlib
import math
import os
from pathlib import Path

import psutil

from kernelgate.errors import MachineError
from kernelgate.machine import hardware

#: A worker's assumed memory: a compiler and a child process; two CUDA contexts and their tensors.
MEMORY, GPU_MEMORY = 1 << 30, 2 << 30

#: A container's limits, in cgroups v2 and v1. psutil reports the whole host.
_CGROUP = Path("/sys/fs/cgroup")
_LIMITS = (_CGROUP / "memory.max", _CGROUP / "memory/memory.limit_in_bytes")
#: Read together, these files give a CPU time and the period in which it may be used.
_QUOTA = (_CGROUP / "cpu.max", _CGROUP / "cpu/cpu.cfs_quota_us", _CGROUP / "cpu/cpu.cfs_period_us")


def workers(memory_each: int) -> int:
    """The number of cores, or fewer if the host or a GPU has too little free memory."""
    limits = [len(os.sched_getaffinity(0))]
    quota = _words(*_QUOTA)
    if len(quota) == 2 and quota[0].isdigit():
        limits.append(math.ceil(int(quota[0]) / int(quota[1])))
    memory = [psutil.virtual_memory().available, *(int(n) for n in _words(*_LIMITS) if n.isdigit())]
    limits.append(min(memory) // (memory_each or MEMORY))
    with contextlib.suppress(MachineError):  # The run itself reports a broken driver.
        hardware.find_device()
    if free := hardware.free_gpu_memory():  # Each GPU gets as many workers as the fullest.
        limits.append(min(free) // GPU_MEMORY * len(free))
    return max(1, min(limits))


def _words(*files: Path) -> list[str]:
    return [word for path in files if path.exists() for word in path.read_text().split()]
