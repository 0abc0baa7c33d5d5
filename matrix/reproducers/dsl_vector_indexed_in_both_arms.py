"""Indexes one vector in both arms of a conditional expression."""

import cutlass.cute as cute
import torch
from cutlass.cute.runtime import from_dlpack


@cute.jit
def control(x: cute.Tensor, y: cute.Tensor) -> None:
    vector = x.load()
    first, second = vector[0], vector[1]
    y[0] = first if x[0] > 0 else second


@cute.jit
def main(x: cute.Tensor, y: cute.Tensor) -> None:
    vector = x.load()
    y[1] = vector[0] if x[0] > 0 else vector[1]


x = torch.tensor([3, 4], dtype=torch.int32)
y = torch.zeros(2, dtype=torch.int32)
control(from_dlpack(x), from_dlpack(y))  # These run on the host, and need no GPU.
main(from_dlpack(x), from_dlpack(y))
got, want = y.tolist(), [3, 3]
assert got == want, f"got {got}, want {want}"
