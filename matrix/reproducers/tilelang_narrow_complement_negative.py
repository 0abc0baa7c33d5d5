"""Inverts the bits of a uint8 in two ways, and widens the result."""

import tilelang
import tilelang.language as T
import torch


@T.prim_func
def main(x: T.Tensor((32,), "uint8"), y: T.Tensor((2, 32), "int32")) -> None:
    with T.Kernel(1, threads=32):
        i = T.get_thread_binding()
        y[0, i] = T.cast(x[i] ^ T.uint8(255), "int32")
        y[1, i] = T.cast(~x[i], "int32")


kernel = tilelang.compile(main, target={"kind": "cuda", "arch": "sm_90a"})
y = torch.zeros(2, 32, dtype=torch.int32, device="cuda")
kernel(torch.arange(32).to(torch.uint8).cuda(), y)
control, got = y.tolist()
want = [255 - i for i in range(32)]
assert control == want, "the control fails"
assert got == want, f"got {got}, want {want}"
