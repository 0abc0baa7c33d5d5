"""The ways to tell a reduction that only the first columns of a tile are valid.

The whole tile is loaded, so nothing but the way under test can keep the other columns out.
"""

from typing import Any

import tilelang.language as T

from kernelgate.fixtures.tilelang_targets import compile_kernel
from kernelgate.suites.reduce_tails.grid import TILE
from kernelgate.suites.reduce_tails.operations import combine, identity
from kernelgate.suites.reduce_tails.refusals import NO_SIZE, NO_SLICES
from kernelgate.testing import Target

ROWS, COLS = TILE
FP32 = "float32"

#: Each way, with the refusals that it allows for.
WAYS: dict[str, dict[str, str]] = {
    "mask": {},
    "loop": {},
    "shared_slice": NO_SLICES,
    "fragment_slice": NO_SLICES,
    "size": NO_SIZE,
}


@T.macro
def reduce_valid(way: str, op: str, staged: Any, out: Any, valid: Any) -> None:
    result = T.alloc_fragment((ROWS,), FP32)
    if way == "loop":
        for i in T.Parallel(ROWS):
            result[i] = identity(op, FP32)
            for j in T.serial(valid):
                result[i] = combine(op, result[i], staged[i, j])
    elif way == "shared_slice":
        T.reduce(staged[:, 0:valid], result, op, 1, True)
    else:
        tile = T.alloc_fragment(TILE, FP32)
        for i, j in T.Parallel(ROWS, COLS):
            if way == "mask":
                tile[i, j] = T.if_then_else(j < valid, staged[i, j], identity(op, FP32))
            else:
                tile[i, j] = staged[i, j]
        if way == "mask":
            T.reduce(tile, result, op, 1, True)
        elif way == "fragment_slice":
            T.reduce(tile[:, 0:valid], result, op, 1, True)
        else:
            T.reduce(tile, result, op, 1, True, size=valid)
    T.copy(result, out)


def limited(way: str, static: int | None, target: Target) -> Any:
    """Row max and row sum of `static` columns, or else of as many as the last argument says."""

    def extent(argument: Any) -> Any:
        return argument if static is None else static

    @T.prim_func
    def limited_rows(
        x: T.Tensor(TILE, FP32),
        maxima: T.Tensor((ROWS,), FP32),
        sums: T.Tensor((ROWS,), FP32),
        valid: T.int32,
    ) -> None:
        with T.Kernel(1, threads=128):
            staged = T.alloc_shared(TILE, FP32)
            for i, j in T.Parallel(ROWS, COLS):
                staged[i, j] = x[i, j]
            reduce_valid(way, "max", staged, maxima, extent(valid))
            reduce_valid(way, "sum", staged, sums, extent(valid))

    return compile_kernel(limited_rows, target)
