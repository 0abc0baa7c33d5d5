"""Stores one `Float16` with `cute.arch.store`. With `Float32` it compiles. It needs no GPU."""

import cutlass
import cutlass.cute as cute
from cutlass.cute.runtime import make_fake_compact_tensor


@cute.kernel
def kernel(y: cute.Tensor) -> None:
    cute.arch.store(y.iterator.llvm_ptr, cutlass.Float16(1))


@cute.jit
def main(y: cute.Tensor) -> None:
    kernel(y).launch(grid=(1, 1, 1), block=(1, 1, 1))


cute.compile(main, make_fake_compact_tensor(cutlass.Float16, (1,)), options="--gpu-arch sm_90a")
