"""Casts an int32 to float16, and then an int64. Compiling needs no GPU."""

import tilelang
import tilelang.language as T


def build(dtype: str) -> None:
    @T.prim_func
    def main(x: T.Tensor((1,), dtype), y: T.Tensor((1,), "float16")) -> None:
        with T.Kernel(1, threads=1):
            y[0] = T.cast(x[0], "float16")

    tilelang.compile(main, target={"kind": "cuda", "arch": "sm_90a"})


build("int32")
print("the control compiles")
build("int64")
