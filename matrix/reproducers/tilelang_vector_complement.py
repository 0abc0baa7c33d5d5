"""Takes `~` of four integers in each thread. Compiling needs no GPU."""

import tilelang
import tilelang.language as T


@T.prim_func
def control(x: T.Tensor((128,), "int32"), y: T.Tensor((128,), "int32")) -> None:
    with T.Kernel(1, threads=32):
        for i in T.Parallel(128):
            y[i] = x[i] ^ -1


@T.prim_func
def main(x: T.Tensor((128,), "int32"), y: T.Tensor((128,), "int32")) -> None:
    with T.Kernel(1, threads=32):
        for i in T.Parallel(128):
            y[i] = ~x[i]


target = {"kind": "cuda", "arch": "sm_90a"}
tilelang.compile(control, target=target)
print("the control compiles")
tilelang.compile(main, target=target)
