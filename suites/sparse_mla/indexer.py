"""The indexer's logits: for a tile of queries, walk the key tiles that any of their ranges meets.

What it leaves outside a query's range is unspecified.
"""

from typing import Any

import tilelang.language as T

from kernelgate.suites.sparse_mla.forms import Indexer

FP8, FP32 = "float8_e4m3fn", "float32"
#: A product has this many keys as rows, and the heads of its queries as about as many columns.
KEY_TILE = COLUMNS = 128


def query_tile(form: Indexer) -> int:
    tile = COLUMNS // form.heads
    return tile if form.omits == "tile_minimum" else max(1, tile)


def indexer(form: Indexer, mutant: str | None = None) -> Any:
    queries, keys = T.dynamic("queries"), T.dynamic("keys")
    heads, channels, tile = form.heads, form.channels, query_tile(form)
    omitted = "key_write_check" if mutant == "write_past_last_key_tile" else form.omits

    def within(check: str, position: Any, end: Any) -> Any:
        return T.bool(True) if check == omitted else position < end

    def of_query(query: Any, value: Any) -> Any:
        inside = within("query_read_check", query, queries)
        return T.if_then_else(inside, value, T.cast(0.0, value.dtype))

    def of_key(key: Any, value: Any) -> Any:
        return T.if_then_else(within("key_read_check", key, keys), value, T.cast(0.0, value.dtype))

    def relu(dot: Any) -> Any:
        return dot if mutant == "missing_relu" else T.max(dot, 0)

    @T.prim_func
    def indexer_logits(
        Q: T.Tensor((queries, heads, channels), FP8),
        K: T.Tensor((keys, channels), FP8),
        KScale: T.Tensor((keys,), FP32),
        W: T.Tensor((queries, heads), FP32),
        Starts: T.Tensor((queries,), "int32"),
        Ends: T.Tensor((queries,), "int32"),
        Logits: T.Tensor((queries, keys), FP32),
    ) -> None:
        with T.Kernel(T.ceildiv(queries, tile), threads=256) as block:
            q = T.alloc_shared((tile * heads, channels), FP8)
            k = T.alloc_shared((KEY_TILE, channels), FP8)
            w = T.alloc_shared((tile, heads), FP32)
            dots = T.alloc_fragment((KEY_TILE, tile * heads), FP32)
            terms = T.alloc_fragment((KEY_TILE, tile, heads), FP32)
            sums = T.alloc_fragment((KEY_TILE, tile), FP32)
            low = T.alloc_var("int32")
            high = T.alloc_var("int32")

            first = block * tile
            low = keys
            high = 0
            for i in T.serial(tile):
                if within("query_read_check", first + i, queries):
                    low = T.min(low, Starts[first + i])
                    high = T.max(high, Ends[first + i])
            low = T.max(low, 0) // KEY_TILE
            high = T.ceildiv(T.min(high, keys), KEY_TILE)

            for r, c in T.Parallel(tile * heads, channels):
                q[r, c] = of_query(first + r // heads, Q[first + r // heads, r % heads, c])
            for i, h in T.Parallel(tile, heads):
                w[i, h] = of_query(first + i, W[first + i, h])
            for step in T.serial(high - low):
                base = (low + step) * KEY_TILE
                for n, c in T.Parallel(KEY_TILE, channels):
                    k[n, c] = of_key(base + n, K[base + n, c])
                T.gemm(
                    k, q, dots, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy.FullRow
                )
                for n, i, h in T.Parallel(KEY_TILE, tile, heads):
                    terms[n, i, h] = relu(dots[n, i * heads + h]) * w[i, h]
                T.reduce_sum(terms, sums, dim=2)
                for n, i in T.Parallel(KEY_TILE, tile):
                    sums[n, i] *= of_key(base + n, KScale[base + n])
                for n, i in T.Parallel(KEY_TILE, tile):
                    if T.And(
                        within("query_write_check", first + i, queries),
                        within("key_write_check", base + n, keys),
                    ):
                        Logits[first + i, base + n] = sums[n, i]

    return indexer_logits
