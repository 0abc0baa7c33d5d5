"""An mbarrier that is set up in one call, and a wait on it that gives up."""

import cutlass.cute as cute
import cutlass.utils
from cutlass import Boolean, Int32, Int64

POLLS = 2000


@cute.jit
def new_barrier(memory: cutlass.utils.SmemAllocator) -> cute.Pointer:
    """For one arrival. The whole block must call it."""
    barrier = memory.allocate_array(Int64, 1)
    if cute.arch.thread_idx()[0] == 0:
        cute.arch.mbarrier_init(barrier, 1)
    cute.arch.mbarrier_init_fence()
    cute.arch.sync_threads()
    return barrier


@cute.jit
def completes(barrier: cute.Pointer, parity: Int32) -> Boolean:
    landed, polls = Int32(0), Int32(0)
    while landed == 0 and polls < POLLS:
        landed = Int32(cute.arch.mbarrier_try_wait(barrier, parity))
        polls += 1
    return landed != 0
