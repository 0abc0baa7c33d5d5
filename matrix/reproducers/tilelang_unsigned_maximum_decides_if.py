"""Tests a maximum as a signed and as an unsigned value. The CUDA has only the first test."""

import tilelang
import tilelang.language as T
import torch


@T.prim_func
def main(x: T.Tensor((32,), "uint32"), y: T.Tensor((2, 32), "int32")) -> None:
    with T.Kernel(1, threads=32):
        i = T.get_thread_binding()
        if T.max(T.cast(x[i], "int32"), 2) > 16:
            y[0, i] = 1
        if T.max(x[i], T.uint32(2)) > T.uint32(16):
            y[1, i] = 1


kernel = tilelang.compile(main, target={"kind": "cuda", "arch": "sm_90a"})
y = torch.zeros(2, 32, dtype=torch.int32, device="cuda")
kernel(torch.arange(32).to(torch.uint32).cuda(), y)
control, got = y.tolist()
want = [int(i > 16) for i in range(32)]
assert control == want, "the control fails"
assert got == want, f"got {got}, want {want}"
