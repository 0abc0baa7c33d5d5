"""Branches on a constant that is at least an unsigned value. Compiling needs no GPU."""

import tilelang
import tilelang.language as T


def marked(dtype: str) -> object:
    @T.prim_func
    def main(x: T.Tensor((32,), dtype), y: T.Tensor((32,), "int32")) -> None:
        with T.Kernel(1, threads=32):
            i = T.get_thread_binding()
            value = x[i]
            if T.cast(4, dtype) >= value:
                y[i] = 1

    return main


with tilelang.tvm.target.Target({"kind": "cuda", "arch": "sm_90a"}) as target:
    tilelang.lower(marked("int32"), target=target)
    print("the control compiles")
    tilelang.lower(marked("uint32"), target=target)
