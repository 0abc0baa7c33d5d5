"""A pipelined product in which each trip loads a number, and a later statement uses it."""

import tilelang.language as T
import torch
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.probe import Program

SIDE = 64
#: Zeros and other values in each order, and a first trip that differs from the last. The first two
#: trips fill both stages, so a trip that should have been skipped reads no unwritten memory.
NUMBERS = (2, 1, 0, 3, 0, 0)
TRIPS = len(NUMBERS)


def loaded_in_each_trip(role: str, holder: str, stages: int) -> Program:
    """The number is a `flag` that skips the trip, the `index` of its tile, or its `weight`."""

    @T.prim_func
    def main(
        x: T.Tensor((TRIPS * SIDE, SIDE), "float16"),
        numbers: T.Tensor((TRIPS,), "int32"),
        y: T.Tensor((SIDE, SIDE), "float32"),
    ) -> None:
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((SIDE, SIDE), "float16")
            total = T.alloc_fragment((SIDE, SIDE), "float32")
            if holder == "variable":
                number = T.alloc_var("int32")
            T.clear(total)
            for k in T.Pipelined(TRIPS, num_stages=stages):
                number = numbers[k]
                if role == "flag":
                    if number > 0:
                        T.copy(x[k * SIDE, 0], tile)
                        T.gemm(tile, tile, total, transpose_B=True)
                else:
                    T.copy(x[(number if role == "index" else k) * SIDE, 0], tile)
                    T.gemm(tile, tile, total, transpose_B=True)
                if role == "weight":
                    for i, j in T.Parallel(SIDE, SIDE):
                        total[i, j] += T.cast(number * (k + 1), "float32")
            T.copy(total, y)

    def reference(x: Tensor) -> dict[str, Tensor]:
        tiles, y = x.view(TRIPS, SIDE, SIDE), torch.zeros(SIDE, SIDE, dtype=torch.float64)
        for k, number in enumerate(NUMBERS):
            tile = tiles[number if role == "index" else k]
            if role != "flag" or number > 0:
                y += tile @ tile.T + number * (k + 1) * (role == "weight")
        return {"y": y}

    return Program(main, reference, lambda: {"numbers": torch.tensor(NUMBERS)})
