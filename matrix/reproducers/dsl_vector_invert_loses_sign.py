"""Inverts a `Uint32` zero and halves it, as a vector and as a scalar."""

import cutlass
import cutlass.cute as cute
import torch
from cutlass.cute.runtime import from_dlpack


@cute.jit
def main(x: cute.Tensor, y: cute.Tensor) -> None:
    v = cute.make_rmem_tensor(2, cutlass.Uint32)
    v[0], v[1] = cutlass.Uint32(x[0]), cutlass.Uint32(x[1])
    y[0] = cutlass.Int64((~v.load() >> 1)[0])
    y[1] = cutlass.Int64(~v[1] >> cutlass.Uint32(1))


x, y = torch.zeros(2, dtype=torch.int32), torch.zeros(2, dtype=torch.int64)
main(from_dlpack(x), from_dlpack(y))  # This runs on the host, and needs no GPU.
got, want = y.tolist(), [2**31 - 1] * 2
assert got == want, f"got {got}, want {want}"
