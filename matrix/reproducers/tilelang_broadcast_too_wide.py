"""Fills 16 registers with one value that each thread loads. Compiling needs no GPU."""

import tilelang
import tilelang.language as T


def fill(count: int) -> object:
    @T.prim_func
    def main(x: T.Tensor((32,), "int32"), y: T.Tensor((32, count), "int32")) -> None:
        with T.Kernel(1, threads=32):
            values = T.alloc_local((count,), "int32")
            thread = T.get_thread_binding()
            for i in T.vectorized(count):
                values[i] = x[thread]
            for i in T.serial(count):
                y[thread, i] = values[i]

    return main


with tilelang.tvm.target.Target({"kind": "cuda", "arch": "sm_90a"}) as target:
    tilelang.lower(fill(4), target=target, enable_device_compile=True)
    print("the control compiles")
    tilelang.lower(fill(16), target=target, enable_device_compile=True)
