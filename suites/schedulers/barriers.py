"""An mbarrier wait that cannot hold the GPU for ever."""

import cutlass.cute as cute
from cutlass import Int32, Int64
from cutlass._mlir.dialects import llvm
from cutlass.cutlass_dsl import T

#: A deadlock ends by itself after this long. The cases' deadline is shorter, so they report a hang.
GIVE_UP_SECONDS = 30


@cute.jit
def wait(barrier: cute.Pointer, parity: Int32) -> None:
    give_up = _nanoseconds() + Int64(GIVE_UP_SECONDS * 10**9)
    done = cute.arch.mbarrier_try_wait(barrier, parity)
    while not done:
        if _nanoseconds() > give_up:
            _trap()
        done = cute.arch.mbarrier_try_wait(barrier, parity)


def _nanoseconds() -> Int64:
    # `cute.arch.globaltimer` exists only from 4.6.
    ptx = "mov.u64 $0, %globaltimer;"
    return Int64(llvm.inline_asm(T.i64(), [], ptx, "=l", has_side_effects=True))


def _trap() -> None:
    llvm.inline_asm(None, [], "trap;", "", has_side_effects=True)
