"""The Ascend form of the kernels: a tile in the unified buffer, reduced by a vector function.

The copy in is of the whole tile, so only the reduction can carry the valid extent to the source.
"""

import importlib
from typing import Any

from kernelgate.fixtures.tilelang_targets import lower, require_generator
from kernelgate.suites.reduce_tails.grid import TILE
from kernelgate.suites.reduce_tails.limits import COLS, FP32, ROWS, reduce_valid
from kernelgate.suites.reduce_tails.operations import identity


def ascend_source(op: str, way: str, static: int | None) -> str:
    """`way` is one of `limits.WAYS` on threads, or "vector_slice" on the vector unit."""
    require_generator("ascend")
    T: Any = importlib.import_module("tilelang.ascend.language")

    def extent(argument: Any) -> Any:
        return argument if static is None else static

    @T.macro
    def softmax_total(staged: Any, result: Any, valid: Any) -> None:
        tile = T.alloc_fragment(TILE, FP32)
        peak = T.alloc_fragment((ROWS,), FP32)
        for i, j in T.Parallel(ROWS, COLS):
            tile[i, j] = T.if_then_else(j < valid, staged[i, j], identity("max", FP32))
        T.reduce_max(tile, peak, dim=1)
        for i, j in T.Parallel(ROWS, COLS):
            tile[i, j] = T.exp(tile[i, j] - peak[i])
        T.reduce_sum(tile, result, dim=1)

    @T.prim_func
    def rows(x: T.Tensor(TILE, FP32), y: T.Tensor((ROWS,), FP32), valid: T.int32) -> None:
        with T.Kernel(1):
            staged = T.alloc_shared(TILE, FP32)
            result = T.alloc_shared((ROWS,), FP32)
            T.copy(x, staged)
            if way == "vector_slice":
                with T.SimdVF():
                    T.reduce(staged[:, 0 : extent(valid)], result, op, 1, True)
            else:
                with T.SimtVF(threads=128):
                    if op == "softmax":
                        softmax_total(staged, result, extent(valid))
                    else:
                        reduce_valid(way, op, staged, result, extent(valid))
            T.copy(result, y)

    return lower(rows, "ascend")
