"""Reads 4 elements backwards, 8 times each, with the index written in two ways."""

import tilelang
import tilelang.language as T
import torch


@T.prim_func
def main(x: T.Tensor((32,), "int32"), y: T.Tensor((2, 32), "int32")) -> None:
    with T.Kernel(1, threads=32):
        i = T.get_thread_binding()
        y[0, i] = x[3 - i // 8]
        y[1, i] = x[(31 - i) // 8]


kernel = tilelang.compile(main, target={"kind": "cuda", "arch": "sm_90a"})
y = torch.zeros(2, 32, dtype=torch.int32, device="cuda")
kernel(torch.arange(-32, 32).to(torch.int32).cuda()[32:], y)  # Index -1 is in mapped memory.
control, got = y.tolist()
want = [(31 - i) // 8 for i in range(32)]
assert control == want, "the control fails"
assert got == want, f"got {got}, want {want}"
