"""Recognises a failure for want of memory, which says nothing about a toolchain."""

import re
from dataclasses import replace
from pathlib import Path

from kernelgate.records import Case
from kernelgate.records.outcomes import Outcome, Phase

# As worded by CUDA and its libraries, torch, libc, C++, LLVM, nvcc, gcc, a shell and subprocess.
EXHAUSTED = re.compile(
    r"(CUDA|HIP|LLVM|catastrophic)( error:|_ERROR_)? ?out.of.memory|cudaErrorMemoryAllocation"
    r"|CU(BLAS|DNN|SPARSE|SOLVER)_STATUS_ALLOC_FAILED|\b(OutOf)?MemoryError\b|std::bad_alloc"
    r"|DefaultCPUAllocator: (can't allocate|not enough) memory|Cannot allocate memory"
    r"|virtual memory exhausted|out of memory allocating|Memory allocation failure"
    r"|died due to signal 9\b|Killed signal terminated|^Killed$|Signals.SIGKILL|by SIGKILL",
    re.IGNORECASE | re.MULTILINE,
)
_COUNTERS = Path("/proc/vmstat")
_KILLED = "the kernel killed a process for want of memory (MemoryError)"


def ran_out(case: Case) -> bool:
    return case.outcome is Outcome.MACHINE_ERROR and bool(EXHAUSTED.search(case.message))


def after_death(case: Case) -> Case:
    """SIGKILL is how the kernel ends a process when memory runs out. No toolchain sends it."""
    return replace(case, outcome=Outcome.MACHINE_ERROR) if EXHAUSTED.search(case.message) else case


def kills() -> int:
    """How many processes the kernel has killed for memory since it started."""
    counters = _COUNTERS.read_text() if _COUNTERS.exists() else ""
    return int(match[1]) if (match := re.search(r"\boom_kill (\d+)", counters)) else 0


def after_kills(case: Case, before: int) -> Case:
    """A toolchain whose compiler was killed may report a failed build, and not say why."""
    if case.outcome is Outcome.COMPILE_ERROR and case.phase is Phase.COMPILE and kills() > before:
        return replace(case, outcome=Outcome.MACHINE_ERROR, message=f"{_KILLED}\n{case.message}")
    return case
