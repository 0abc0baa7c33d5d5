"""Leaves a loop that loads a tile by TMA. It reads the source, since the kernel would hang."""

import tilelang
import tilelang.language as T


@T.prim_func
def main(x: T.Tensor((256, 64), "float32"), y: T.Tensor((64, 16), "float32"), n: T.int32) -> None:
    with T.Kernel(1, threads=128):
        tile = T.alloc_shared((64, 16), "float32")
        for k in T.serial(4):
            if k == n:
                break
            T.copy(x[k * 64, k * 16], tile)
            for i, j in T.Parallel(64, 16):
                y[i, j] += tile[i, j]


with tilelang.tvm.target.Target({"kind": "cuda", "arch": "sm_90a"}) as target:
    source = tilelang.lower(main, target=target).kernel_source
loops, breaks = source.count("for (int k"), source.count("break;")
assert breaks == loops, f"got {breaks} of the {loops} loops with a break, want all"
