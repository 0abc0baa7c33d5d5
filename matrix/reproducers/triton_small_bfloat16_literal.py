"""A literal is rounded to bfloat16, and not first to six decimal places."""

import torch
import triton
import triton.language as tl


@triton.jit
def add(x: tl.tensor, epsilon: tl.constexpr) -> None:
    tl.store(x, tl.load(x) + epsilon)


def added(epsilon: float) -> tuple[float, float]:
    x = torch.zeros(1, dtype=torch.bfloat16, device="cuda")
    add[(1,)](x, epsilon)
    return x.item(), torch.tensor(epsilon, dtype=torch.bfloat16).item()


assert len(set(added(1e-6))) == 1, "the control fails"
got, want = added(1e-8)
assert got == want, f"got {got}, want {want}"
