"""Loads each lane of a vector of bfloat16 from a row of its own. Compiling needs no GPU."""

import tilelang
import tilelang.language as T


def gather(dtype: str) -> object:
    @T.prim_func
    def main(
        x: T.Tensor((2, 64), dtype), rows: T.Tensor((8, 64), "int32"), y: T.Tensor((8, 64), dtype)
    ) -> None:
        with T.Kernel(1, threads=128):
            for i, j in T.Parallel(8, 64):
                y[i, j] = x[rows[i, j] & 1, j]

    return main


target = {"kind": "cuda", "arch": "sm_90a"}
tilelang.compile(gather("float32"), target=target)
print("the control compiles")
tilelang.compile(gather("bfloat16"), target=target)
