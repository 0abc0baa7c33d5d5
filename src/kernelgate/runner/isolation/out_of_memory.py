"""Recognises running out of memory, which is the machine's failure and not the toolchain's."""

import re
from dataclasses import replace
from pathlib import Path

from kernelgate.records import Case
from kernelgate.records.outcomes import Outcome, Phase

# As worded by CUDA and its libraries, torch, libc, C++, LLVM, nvcc, gcc, a shell and subprocess.
MESSAGE = re.compile(
    r"(CUDA|HIP|LLVM|catastrophic)( error:|_ERROR_)? ?out.of.memory|cudaErrorMemoryAllocation"
    r"|CU(BLAS|DNN|SPARSE|SOLVER)_STATUS_ALLOC_FAILED|\b(OutOf)?MemoryError\b|std::bad_alloc"
    r"|DefaultCPUAllocator: (can't allocate|not enough) memory|Cannot allocate memory"
    r"|virtual memory exhausted|out of memory allocating|Memory allocation failure"
    r"|died due to signal 9\b|Killed signal terminated|^Killed$|Signals.SIGKILL|by SIGKILL",
    re.IGNORECASE | re.MULTILINE,
)
_COUNTERS = Path("/proc/vmstat")
_KILLED = "the kernel killed a process for want of memory (MemoryError)"


def caused(case: Case) -> bool:
    return case.outcome is Outcome.MACHINE_ERROR and bool(MESSAGE.search(case.message))


def classify_crash(case: Case) -> Case:
    """SIGKILL is how the kernel ends a process when memory runs out. No toolchain sends it."""
    return replace(case, outcome=Outcome.MACHINE_ERROR) if MESSAGE.search(case.message) else case


def kills() -> int:
    """How many processes the kernel has killed for lack of memory since it booted."""
    counters = _COUNTERS.read_text() if _COUNTERS.exists() else ""
    return int(match[1]) if (match := re.search(r"\boom_kill (\d+)", counters)) else 0


def classify_build(case: Case, kills_before: int) -> Case:
    """A toolchain whose compiler was killed may report a failed build, and not say why."""
    build_failed = case.outcome is Outcome.COMPILE_ERROR and case.phase is Phase.COMPILE
    if build_failed and kills() > kills_before:
        return replace(case, outcome=Outcome.MACHINE_ERROR, message=f"{_KILLED}\n{case.message}")
    return case
