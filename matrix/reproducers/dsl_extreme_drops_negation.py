"""Takes the maximum of three integers, of which one is negated. Of two it is right."""

import cutlass
import cutlass.cute as cute
import torch
from cutlass.cute.runtime import from_dlpack


@cute.kernel
def kernel(x: cute.Tensor, y: cute.Tensor) -> None:
    y[0] = cutlass.max(x[0], -x[1], x[2])
    y[1] = cutlass.max(x[3], -x[4])  # The control.


@cute.jit
def main(x: cute.Tensor, y: cute.Tensor) -> None:
    kernel(x, y).launch(grid=(1, 1, 1), block=(1, 1, 1))


x = torch.tensor([1, -9, 2, 1, -9], dtype=torch.int32, device="cuda")
y = torch.zeros(2, dtype=torch.int32, device="cuda")
main(from_dlpack(x), from_dlpack(y))
got, want = y.tolist(), [9, 9]
assert got == want, f"got {got}, want {want}"
