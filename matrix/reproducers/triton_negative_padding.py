"""A masked load of int8 gives its `other` value to every element that it leaves out."""

import torch
import triton
import triton.language as tl


@triton.jit
def pad(x: tl.tensor, y: tl.tensor, count: tl.tensor, other: tl.constexpr) -> None:
    i = tl.arange(0, 512)
    tl.store(y + i, tl.load(x + i, mask=i < count, other=other))


def padding(other: int) -> list[int]:
    x, y = (torch.zeros(512, dtype=torch.int8, device="cuda") for _ in range(2))
    pad[(1,)](x, y, 496, other)
    return y[-4:].tolist()


assert padding(7) == [7] * 4, "the control fails"
got, want = padding(-7), [-7] * 4
assert got == want, f"got {got}, want {want}"
