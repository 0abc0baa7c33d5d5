"""Writes the float64 1.0 as its bits, and then 0.0. Compiling needs no GPU."""

import tilelang
import tilelang.language as T


def build(bits: int) -> None:
    @T.prim_func
    def main(y: T.Tensor((1,), "float64")) -> None:
        with T.Kernel(1, threads=1):
            y[0] = T.reinterpret(value=T.int64(bits), dtype="float64")

    tilelang.compile(main, target={"kind": "cuda", "arch": "sm_90a"})


build(0x3FF << 52)
print("the control compiles")
build(0)
