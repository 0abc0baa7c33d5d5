"""Adds an element, or 7 past the end of the tensor: through a variable, and directly."""

import tilelang
import tilelang.language as T
import torch


@T.prim_func
def main(x: T.Tensor((32,), "int32"), y: T.Tensor((2, 32), "int32")) -> None:
    with T.Kernel(1, threads=32):
        i = T.get_thread_binding()
        operand = T.alloc_var("int32")
        operand = T.if_then_else(2 * i < 32, x[2 * i], 7)
        T.atomic_add(y[0, i], operand)
        T.atomic_add(y[1, i], T.if_then_else(2 * i < 32, x[2 * i], 7))


kernel = tilelang.compile(main, target={"kind": "cuda", "arch": "sm_90a"})
y = torch.zeros(2, 32, dtype=torch.int32, device="cuda")
kernel(torch.arange(32).to(torch.int32).cuda(), y)
control, got = y.tolist()
want = [2 * i if 2 * i < 32 else 7 for i in range(32)]
assert control == want, "the control fails"
assert got == want, f"got {got}, want {want}"
