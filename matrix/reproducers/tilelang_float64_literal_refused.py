"""Stores a float64 literal that float32 cannot hold. With 1e38 it compiles. It needs no GPU."""

import tilelang
import tilelang.language as T


@T.prim_func
def main(y: T.Tensor((1,), "float64")) -> None:
    with T.Kernel(1, threads=1):
        y[0] = T.float64(1e39)


tilelang.compile(main, target={"kind": "cuda", "arch": "sm_90a"})
