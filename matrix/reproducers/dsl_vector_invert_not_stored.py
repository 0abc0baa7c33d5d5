"""Inverts a vector and stores it. With `^ -1` for `~` it is right."""

import cutlass.cute as cute
import torch
from cutlass.cute.runtime import from_dlpack


@cute.jit
def main(x: cute.Tensor, y: cute.Tensor) -> None:
    y.store(~x.load())


x, y = torch.arange(4, dtype=torch.int32), torch.zeros(4, dtype=torch.int32)
main(from_dlpack(x), from_dlpack(y))  # This runs on the host, and needs no GPU.
got, want = y.tolist(), [-1, -2, -3, -4]
assert got == want, f"got {got}, want {want}"
