"""The larger of `abs(a)` and `b` is at least `abs(a)`."""

import torch
import triton
import triton.language as tl


@triton.jit
def larger(x: tl.tensor, y: tl.tensor, dtype: tl.constexpr) -> None:
    a, b = tl.load(x).to(dtype), tl.load(x + 1).to(dtype)
    tl.store(y, tl.maximum(tl.abs(a), b))


def result(dtype: tl.dtype) -> int:
    x = torch.tensor([-9, 2], dtype=torch.int32, device="cuda")
    y = torch.zeros(1, dtype=torch.int32, device="cuda")
    larger[(1,)](x, y, dtype)
    return int(y.item())


assert result(tl.float32) == 9, "the control fails"
got, want = result(tl.int32), 9
assert got == want, f"got {got}, want {want}"
