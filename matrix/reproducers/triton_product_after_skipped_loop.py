"""A matrix product is right after a loop of products that made no trip."""

import torch
import triton
import triton.language as tl


@triton.jit
def add(x: tl.tensor, total: tl.tensor, depth: tl.constexpr, turned: tl.constexpr) -> tl.tensor:
    i, j, k = tl.arange(0, 64)[:, None], tl.arange(0, 32)[None, :], tl.arange(0, depth)
    left = x + k[None, :] * 65 + i if turned else x + i * 64 + k[None, :]
    return tl.dot(tl.load(left), tl.load(x + j * 64 + k[:, None]), total)


@triton.jit(do_not_specialize=["trips"])
def three_loops(x: tl.tensor, y: tl.tensor, trips: tl.tensor) -> None:
    total = tl.zeros((64, 32), tl.float32)
    for n in range(trips):
        total = add(x + (n + 1) * 4096, add(x + n * 4096, total, 64, False), 32, True)
    for n in range(3):
        total = add(x + n * 4096, total, 32, True)
    for n in range((trips & 3) + 2):
        total = add(x + n * 4096, total, 64, True)
    tl.store(y + tl.arange(0, 64)[:, None] * 32 + tl.arange(0, 32)[None, :], total)


def totals(trips: int) -> list[float]:
    x, y = torch.ones(4 * 4096, device="cuda").half(), torch.zeros(64, 32, device="cuda")
    three_loops[(1,)](x, y, trips, num_stages=1)
    return y.unique().tolist()


assert totals(1) == [384], "the control fails"
got, want = totals(0), [224]
assert got == want, f"got {got}, want {want}"
