"""Counts with `while` in each trip of a pipeline that TMA loads. Compiling needs no GPU."""

import tilelang
import tilelang.language as T


@T.prim_func
def main(x: T.Tensor((16, 256), "float32"), y: T.Tensor((16, 64), "float32")) -> None:
    with T.Kernel(1, threads=128):
        tile = T.alloc_shared((16, 64), "float32")
        total = T.alloc_fragment((16, 64), "float32")
        weight = T.alloc_var("int32", init=0)
        T.clear(total)
        for k in T.Pipelined(4, num_stages=2):
            T.copy(x[0, k * 64], tile)
            while weight <= k:
                weight += 1
            for i, j in T.Parallel(16, 64):
                total[i, j] += tile[i, j] * weight
        T.copy(total, y)


target = {"kind": "cuda", "arch": "sm_90a"}
tilelang.compile(main, target=target, pass_configs={"tl.disable_warp_specialized": True})
print("the control compiles")
tilelang.compile(main, target=target)
