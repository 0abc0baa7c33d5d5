"""A `while` loop that can make no trip compiles, although its body loads."""

import torch
import triton
import triton.language as tl


@triton.jit
def add_rows(x: tl.tensor, count: tl.constexpr) -> None:
    lane = tl.arange(0, 128)
    total, row = tl.load(x + lane), 0
    while row < count:
        total += tl.load(x + (row + 1) * 128 + lane)
        row += 1
    tl.store(x + lane, total)


def total(count: int) -> float:
    x = torch.ones(3, 128, device="cuda")
    add_rows[(1,)](x, count)
    return x[0, 0].item()


assert total(2) == 3, "the control fails"
got, want = total(0), 1
assert got == want, f"got {got}, want {want}"
