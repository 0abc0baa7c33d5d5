"""Flash attention with one score tile in shared memory, reused for every block of keys.

Only the valid columns get new scores, so in the last block the padding still holds the previous
block's probabilities: https://github.com/tile-ai/tilelang/pull/851.
"""

from typing import Any

import tilelang.language as T

from kernelgate.fixtures.tilelang_targets import compile_kernel
from kernelgate.suites.reduce_tails.operations import identity
from kernelgate.testing import Target

BLOCK = CHANNELS = 64
SCALE = CHANNELS**-0.5
FP32 = "float32"


@T.macro
def load_rows(matrix: Any, tile: Any, first: Any) -> None:
    for i, j in T.Parallel(BLOCK, CHANNELS):
        tile[i, j] = T.if_then_else(
            first + i < matrix.shape[0], matrix[first + i, j], T.cast(0, tile.dtype)
        )


def reused_score_tile(dtype: str, target: Target, mutant: str | None = None) -> Any:
    rows, keys = T.dynamic("rows"), T.dynamic("keys")
    whole_rows = T.GemmWarpPolicy.FullRow

    def masked(op: str, value: Any, key: Any) -> Any:
        if mutant == f"unmasked_{op}":
            return value
        return T.if_then_else(key < keys, value, identity(op, FP32))

    @T.prim_func
    def attention(
        q: T.Tensor((rows, CHANNELS), dtype),
        k: T.Tensor((keys, CHANNELS), dtype),
        v: T.Tensor((keys, CHANNELS), dtype),
        out: T.Tensor((rows, CHANNELS), dtype),
        maxima: T.Tensor((rows,), FP32),
    ) -> None:
        with T.Kernel(T.ceildiv(rows, BLOCK), threads=128) as block:
            q_tile = T.alloc_shared((BLOCK, CHANNELS), dtype)
            k_tile = T.alloc_shared((BLOCK, CHANNELS), dtype)
            v_tile = T.alloc_shared((BLOCK, CHANNELS), dtype)
            scores = T.alloc_shared((BLOCK, BLOCK), FP32)
            tile = T.alloc_fragment((BLOCK, BLOCK), FP32)
            weights = T.alloc_fragment((BLOCK, BLOCK), dtype)
            result = T.alloc_fragment((BLOCK, CHANNELS), FP32)
            peak = T.alloc_fragment((BLOCK,), FP32)
            rescale = T.alloc_fragment((BLOCK,), FP32)
            total = T.alloc_fragment((BLOCK,), FP32)
            load_rows(q, q_tile, block * BLOCK)
            T.fill(scores, 1)  # What a block before the first could have left.
            T.fill(result, 0)
            T.fill(total, 0)
            T.fill(peak, identity("max", FP32))
            for step in T.serial(T.ceildiv(keys, BLOCK)):
                load_rows(k, k_tile, step * BLOCK)
                load_rows(v, v_tile, step * BLOCK)
                T.fill(tile, 0)
                T.gemm(q_tile, k_tile, tile, transpose_B=True, policy=whole_rows)
                for i, j in T.Parallel(BLOCK, BLOCK):
                    if step * BLOCK + j < keys:
                        scores[i, j] = tile[i, j] * SCALE
                for i, j in T.Parallel(BLOCK, BLOCK):
                    tile[i, j] = masked("max", scores[i, j], step * BLOCK + j)
                T.copy(peak, rescale)
                T.reduce_max(tile, peak, dim=1, clear=False)
                for i in T.Parallel(BLOCK):
                    rescale[i] = T.exp(rescale[i] - peak[i])
                    total[i] *= rescale[i]
                for i, j in T.Parallel(BLOCK, BLOCK):
                    if step * BLOCK + j < keys:
                        scores[i, j] = T.exp(tile[i, j] - peak[i])
                for i, j in T.Parallel(BLOCK, BLOCK):
                    tile[i, j] = masked("sum", scores[i, j], step * BLOCK + j)
                T.reduce_sum(tile, total, dim=1, clear=False)
                T.copy(tile, weights)
                for i, j in T.Parallel(BLOCK, CHANNELS):
                    result[i, j] *= rescale[i]
                T.gemm(weights, v_tile, result, policy=whole_rows)
            for i, j in T.Parallel(BLOCK, CHANNELS):
                if block * BLOCK + i < rows:
                    out[block * BLOCK + i, j] = T.cast(result[i, j] / total[i], dtype)
            for i in T.Parallel(BLOCK):
                if block * BLOCK + i < rows:
                    maxima[block * BLOCK + i] = peak[i]

    return compile_kernel(attention, target)
