"""Rows may start at the sum of two ranges."""

import torch
import triton
import triton.language as tl


@triton.jit
def copy_rows(x: tl.tensor, y: tl.tensor, summed: tl.constexpr) -> None:
    i, j = tl.arange(0, 64), tl.arange(0, 8)[None, :]
    start = i + i if summed else 2 * i
    tl.store(y + i[:, None] * 8 + j, tl.load(x + (start[:, None] + j)))


def starts(summed: bool) -> list[float]:
    x, y = torch.arange(256.0, device="cuda"), torch.zeros(64, 8, device="cuda")
    copy_rows[(1,)](x, y, summed)
    return y[:, 0].tolist()


want = [2 * i for i in range(64)]
assert starts(summed=False) == want, "the control fails"
got = starts(summed=True)
assert got == want, f"got {got}, want {want}"
