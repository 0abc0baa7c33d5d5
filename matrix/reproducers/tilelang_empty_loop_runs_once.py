"""Counts the tiles of at most 64 elements, of which there are none. The CUDA has no loop."""

import tilelang
import tilelang.language as T
import torch


@T.prim_func
def main(y: T.Tensor((32,), "int32"), n: T.int32) -> None:
    with T.Kernel(1, threads=32):
        for _ in T.serial(T.ceildiv(T.min(n, 64), 64)):
            y[T.get_thread_binding()] += 1


kernel = tilelang.compile(main, target={"kind": "cuda", "arch": "sm_90a"})
y = torch.zeros(32, dtype=torch.int32, device="cuda")
kernel(y, 0)
got, want = y[0].item(), 0
assert got == want, f"got {got}, want {want}"
