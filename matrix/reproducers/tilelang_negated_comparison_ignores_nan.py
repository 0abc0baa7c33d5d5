"""Asks in two ways whether a NaN is not less than 1. The CUDA of the second has `1 <= x`."""

import tilelang
import tilelang.language as T
import torch


@T.prim_func
def main(x: T.Tensor((2,), "float32"), y: T.Tensor((2,), "int32")) -> None:
    with T.Kernel(1, threads=1):
        y[0] = T.if_then_else(x[0] < 1.0, 0, 1)
        y[1] = T.if_then_else(not x[1] < 1.0, 1, 0)


kernel = tilelang.compile(main, target={"kind": "cuda", "arch": "sm_90a"})
y = torch.zeros(2, dtype=torch.int32, device="cuda")
kernel(torch.full((2,), torch.nan, device="cuda"), y)
assert y[0] == 1, "the control fails"
got, want = y[1].item(), 1
assert got == want, f"got {got}, want {want}"
