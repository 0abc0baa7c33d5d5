"""The forward pass as one loop, in which all threads gather 64 keys, score them and add them in."""

from typing import Any

import tilelang.language as T

from kernelgate.suites.sparse_mla.attending import (
    BF16,
    FLOOR,
    FP32,
    SLOTS,
    Work,
    forward_program,
    load_queries,
    reciprocal,
    soften,
    store_lse,
    store_output,
)
from kernelgate.suites.sparse_mla.forms import TAIL, VALUE, Plain


def plain(form: Plain, mutant: str | None = None) -> Any:
    tile = next((size for size in (16, 32) if form.heads <= size * form.groups), 64)
    by_columns = T.GemmWarpPolicy.FullCol

    @T.macro
    def gather(work: Work, indices: Any, rows: Any, first_channel: int) -> None:
        """Padding becomes zeros: its weight is 0, which would not cancel a stale NaN."""
        for j, c in T.Parallel(*rows.shape):
            rows[j, c] = T.if_then_else(
                work.loads(indices[j]), work.key(indices[j], first_channel + c), T.cast(0, BF16)
            )

    @T.macro
    def attend(work: Work) -> None:
        q = T.alloc_shared((tile, VALUE), BF16)
        q_tail = T.alloc_shared((tile, TAIL), BF16)
        indices = T.alloc_shared((SLOTS,), "int32")
        values = T.alloc_shared((SLOTS, VALUE), BF16)
        tails = T.alloc_shared((SLOTS, TAIL), BF16)
        weights = T.alloc_shared((tile, SLOTS), BF16)
        scores = T.alloc_fragment((tile, SLOTS), FP32)
        out = T.alloc_fragment((tile, VALUE), FP32)
        top = T.alloc_fragment((tile,), FP32)
        decay = T.alloc_fragment((tile,), FP32)
        total = T.alloc_fragment((tile,), FP32)

        load_queries(work, q, 0)
        load_queries(work, q_tail, VALUE)
        T.fill(out, 0)
        T.fill(total, 0)
        T.fill(top, FLOOR)
        # T.Pipelined would change nothing: it does not move a gather that has a condition.
        for step in T.serial(work.steps):
            for j in T.Parallel(SLOTS):
                indices[j] = work.index(step * SLOTS + j)
            gather(work, indices, values, 0)
            gather(work, indices, tails, VALUE)
            for h, j in T.Parallel(tile, SLOTS):
                scores[h, j] = work.bias(indices[j])
            T.gemm(q, values, scores, transpose_B=True, policy=by_columns)
            if mutant != "tail_channels_ignored":
                T.gemm(q_tail, tails, scores, transpose_B=True, policy=by_columns)
            soften(scores, top, decay, total)
            T.copy(scores, weights)
            for h, c in T.Parallel(tile, VALUE):
                out[h, c] *= decay[h]
            T.gemm(weights, values, out, policy=by_columns)
        store_lse(work, top, total)
        for h in T.Parallel(tile):
            decay[h] = reciprocal(total[h])
        for h, c in T.Parallel(tile, VALUE):
            out[h, c] *= decay[h]
        store_output(work, out, q, 0, T.sync_threads)

    return forward_program(form, mutant, attend, tile, threads=256)
