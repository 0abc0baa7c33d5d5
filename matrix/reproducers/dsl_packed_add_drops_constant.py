"""Sums six loaded 16-bit integers and a constant. Added after the sum, the constant counts."""

import cutlass
import cutlass.cute as cute
import torch
from cutlass.cute.runtime import from_dlpack


@cute.kernel
def kernel(x: cute.Tensor, y: cute.Tensor) -> None:
    seven, six = cute.make_rmem_tensor(7, cutlass.Int16), cute.make_rmem_tensor(6, cutlass.Int16)
    for n in cutlass.range_constexpr(6):
        seven[n], six[n] = x[0, n], x[1, n]
    seven[6] = constant = cutlass.Int16(-2)
    y[0] = seven.load().reduce(cute.ReductionOp.ADD, cutlass.Int16(0), 0)
    y[1] = six.load().reduce(cute.ReductionOp.ADD, cutlass.Int16(0), 0) + constant  # The control.


@cute.jit
def main(x: cute.Tensor, y: cute.Tensor) -> None:
    kernel(x, y).launch(grid=(1, 1, 1), block=(1, 1, 1))


x = torch.ones(2, 8, dtype=torch.int16, device="cuda")
y = torch.zeros(2, dtype=torch.int16, device="cuda")
main(from_dlpack(x, assumed_align=16), from_dlpack(y))
got, want = y.tolist(), [4, 4]
assert got == want, f"got {got}, want {want}"
