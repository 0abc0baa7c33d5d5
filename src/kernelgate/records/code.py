"""Facts of one kernel's generated code."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Code:
    """Sizes are in bytes. Counts are of instructions in the machine code, not of their runs."""

    #: Without what a toolchain mangles into it. Kernels of one case may share a name.
    name: str
    registers: int | None = None
    #: A thread's local memory: spills, and arrays that did not stay in registers.
    local: int = 0
    #: Of its loads and stores of local memory, the spills. Older assemblers do not say.
    spills: int | None = None
    shared: int = 0
    #: None where the toolchain does not tell before the launch.
    dynamic_shared: int | None = None
    #: `cp.async`.
    async_copies: int = 0
    #: TMA and bulk copies, to shared memory and from it.
    bulk_loads: int = 0
    bulk_stores: int = 0
    #: Tensor-core instructions of one warp, and the larger ones: `wgmma` and `tcgen05.mma`.
    mma: int = 0
    wide_mma: int = 0
    atomics: int = 0
    #: The count of global loads for each width in bytes.
    loads: Mapping[str, int] | None = None
    #: Of the machine code: it shows which cases of a run share a kernel.
    digest: str | None = None
    #: It came from `gpu.build`, so it shows in every case that needs it, in any order of cases.
    declared: bool = False
    #: Why its code could not be read. The other facts then mean nothing.
    unread: str | None = None
