"""Rows may start at a range that is shifted by a varying amount."""

import torch
import triton
import triton.language as tl


@triton.jit
def copy_rows(x: tl.tensor, y: tl.tensor, shifted: tl.constexpr) -> None:
    i, j = tl.arange(0, 64), tl.arange(0, 8)[None, :]
    start = i << (i // 32) if shifted else i * (1 + i // 32)
    tl.store(y + i[:, None] * 8 + j, tl.load(x + (start[:, None] + j)))


def starts(shifted: bool) -> list[float]:
    x, y = torch.arange(256.0, device="cuda"), torch.zeros(64, 8, device="cuda")
    copy_rows[(1,)](x, y, shifted)
    return y[:, 0].tolist()


want = [i << (i // 32) for i in range(64)]
assert starts(shifted=False) == want, "the control fails"
got = starts(shifted=True)
assert got == want, f"got {got}, want {want}"
