"""Takes the minimum of 5 and 2**31, both unsigned. With the constant last it is right."""

import cutlass
import cutlass.cute as cute
import torch
from cutlass.cute.runtime import from_dlpack


@cute.jit
def main(y: cute.Tensor, n: cutlass.Uint32) -> None:
    y[0] = cutlass.Int64(cutlass.min(cutlass.Uint32(5), n))
    y[1] = cutlass.Int64(cutlass.min(n, cutlass.Uint32(5)))  # The control.


y = torch.zeros(2, dtype=torch.int64)
main(from_dlpack(y), cutlass.Uint32(2**31))  # This runs on the host, and needs no GPU.
got, want = y.tolist(), [5, 5]
assert got == want, f"got {got}, want {want}"
