"""`tl.clamp` of float64 between a constant and its negative compiles."""

import torch
import triton
import triton.language as tl


@triton.jit
def clamp(x: tl.tensor, most: tl.constexpr) -> None:
    i = tl.arange(0, 2)
    tl.store(x + i, tl.clamp(tl.load(x + i), -2.5, most, propagate_nan=tl.PropagateNan.ALL))


def clamped(most: float) -> list[float]:
    x = torch.tensor([-7.0, 1.0], dtype=torch.float64, device="cuda")
    clamp[(1,)](x, most)
    return x.tolist()


assert clamped(3.0) == [-2.5, 1.0], "the control fails"
got, want = clamped(2.5), [-2.5, 1.0]
assert got == want, f"got {got}, want {want}"
