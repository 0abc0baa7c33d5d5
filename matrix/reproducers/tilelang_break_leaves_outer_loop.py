"""Breaks out of an inner loop in each of 3 outer trips. With 1 inner trip, the CUDA has 1 loop."""

import tilelang
import tilelang.language as T
import torch


def outer_trips(inner_trips: int) -> int:
    @T.prim_func
    def main(y: T.Tensor((2,), "int32"), n: T.int32) -> None:
        with T.Kernel(1, threads=1):
            for _outer in T.serial(3):
                for _inner in T.serial(inner_trips):
                    if n > 0:
                        break
                    y[0] += 1
                y[1] += 1

    y = torch.zeros(2, dtype=torch.int32, device="cuda")
    tilelang.compile(main, target={"kind": "cuda", "arch": "sm_90a"})(y, 1)
    return int(y[1])


assert outer_trips(2) == 3, "the control fails"
got, want = outer_trips(1), 3
assert got == want, f"got {got}, want {want}"
