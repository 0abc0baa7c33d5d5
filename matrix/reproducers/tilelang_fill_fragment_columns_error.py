"""Fills the left half of a fragment, and then the right half. Compiling needs no GPU."""

import tilelang
import tilelang.language as T


def build(left: int) -> None:
    @T.prim_func
    def main(x: T.Tensor((32, 64), "float32")) -> None:
        with T.Kernel(1, threads=128):
            tile = T.alloc_fragment((32, 64), "float32")
            T.copy(x, tile)
            T.fill(tile[0:32, left : left + 32], 7)
            T.copy(tile, x)

    tilelang.compile(main, target={"kind": "cuda", "arch": "sm_90a"})


build(0)
print("the control compiles")
build(32)
