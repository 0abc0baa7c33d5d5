"""The forward pass. Block (split, batch * head) walks query tiles split, split + splits, ...

Q and Out are [batch, rows, heads, channels]; K and V are [batch, keys, kv_heads, channels].
A causal mask ends at the last key, and a row that sees no key gives 0.
"""

import functools
import importlib
import inspect
import math
from collections.abc import Callable
from typing import Any

import tilelang.language as T

from kernelgate.suites.amd_flash_attention.variants import Shape, Variant

SIZES = ("batch", "rows", "keys", "heads", "kv_heads")
#: Where a row's maximum starts. From -inf, a row that sees no key would compute inf - inf.
FLOOR = -1e30


def flash_attention(variant: Variant, mutant: str | None = None, fixed: Shape | None = None) -> Any:
    """The PrimFunc of (Q, K, V, Out, splits); of the tensors alone where the shape is `fixed`."""
    tiling, channels, dtype = variant.tiling, variant.channels, variant.dtype_name
    block_m, block_n = tiling.block_m, tiling.block_n
    batch, rows, keys, heads, kv_heads = (
        T.int32(getattr(fixed, size)) if fixed else T.dynamic(size) for size in SIZES
    )
    scale = math.log2(math.e) / math.sqrt(channels)
    accumulator = "float16" if mutant == "fp16_accumulation" else "float32"
    # Each warp owns whole rows, so that the scores feed the second product from registers.
    policy = T.GemmWarpPolicy.FullRow
    packed_gemm = _packed_gemm(tiling.k_pack)
    # With the producers added, the threads no longer divide Q's tile, and would load single values.
    q_width = 8 if variant.specialised else None

    def keys_seen(row: Any) -> Any:
        if not variant.causal:
            return keys
        return T.min(keys, row + keys - rows + (2 if mutant == "causal_off_by_one" else 1))

    def kv_head_of(head: Any) -> Any:
        return head % kv_heads if mutant == "wrong_kv_head" else head // (heads // kv_heads)

    @T.macro
    def attend(Q: Any, K: Any, V: Any, Out: Any, place: Any, first: Any) -> None:
        q = T.alloc_shared((block_m, channels), dtype)
        k = T.alloc_shared((block_n, channels), dtype)
        v = T.alloc_shared((block_n, channels), dtype)
        scores = T.alloc_fragment((block_m, block_n), "float32")
        weights = T.alloc_fragment((block_m, block_n), dtype)
        out = T.alloc_fragment((block_m, channels), accumulator)
        top = T.alloc_fragment((block_m,), "float32")
        new_top = T.alloc_fragment((block_m,), "float32")
        decay = T.alloc_fragment((block_m,), "float32")
        total = T.alloc_fragment((block_m,), "float32")
        added = T.alloc_fragment((block_m,), "float32")

        sequence, head, kv_head = place
        # At least one step, since a pipeline's prologue loads its first tile regardless.
        steps = T.ceildiv(T.max(keys_seen(first + block_m - 1), 1), block_n)

        T.copy(Q[sequence, first : first + block_m, head, :], q, coalesced_width=q_width)
        T.fill(out, 0)
        T.fill(total, 0)
        T.fill(top, FLOOR)
        for step in T.Pipelined(steps, num_stages=tiling.stages):
            T.copy(K[sequence, step * block_n : (step + 1) * block_n, kv_head, :], k)
            packed_gemm(q, k, scores, transpose_B=True, policy=policy, clear_accum=True)
            if (step + 1) * block_n > keys_seen(first):
                for i, j in T.Parallel(block_m, block_n):
                    scores[i, j] = T.if_then_else(
                        step * block_n + j < keys_seen(first + i),
                        scores[i, j],
                        -T.infinity("float32"),
                    )
            T.reduce_max(scores, new_top, dim=1)
            for i in T.Parallel(block_m):
                new_top[i] = T.max(new_top[i], top[i])
                decay[i] = T.exp2((top[i] - new_top[i]) * scale)
                top[i] = new_top[i]
            for i, j in T.Parallel(block_m, block_n):
                scores[i, j] = T.exp2(scores[i, j] * scale - top[i] * scale)
            T.reduce_sum(scores, added, dim=1)
            for i in T.Parallel(block_m):
                total[i] = total[i] * decay[i] + added[i]
            T.copy(scores, weights)
            if mutant != "missing_rescale":
                for i, j in T.Parallel(block_m, channels):
                    out[i, j] *= decay[i]
            T.copy(V[sequence, step * block_n : (step + 1) * block_n, kv_head, :], v)
            T.gemm(weights, v, out, policy=policy)
        for i, j in T.Parallel(block_m, channels):
            out[i, j] = T.if_then_else(total[i] == 0, 0, out[i, j] / total[i])
        T.copy(out, Out[sequence, first : first + block_m, head, :])

    @T.macro
    def walk(Q: Any, K: Any, V: Any, Out: Any, splits: Any) -> None:
        with T.Kernel(splits, batch * heads, threads=tiling.threads) as (split, pair):
            # Variables, so that no division is repeated in every address.
            sequence = T.alloc_var("int32")
            head = T.alloc_var("int32")
            kv_head = T.alloc_var("int32")
            sequence = pair // heads
            head = pair % heads
            kv_head = kv_head_of(head)
            place = (sequence, head, kv_head)
            if variant.loop == "for":
                for turn in T.serial(T.ceildiv(T.ceildiv(rows, block_m) - split, splits)):
                    attend(Q, K, V, Out, place, (split + turn * splits) * block_m)
            else:
                tile = T.alloc_var("int32")
                tile = split
                if variant.loop == "while":
                    while tile * block_m < rows:
                        attend(Q, K, V, Out, place, tile * block_m)
                        tile += splits
                else:
                    with T.While(tile * block_m < rows):
                        attend(Q, K, V, Out, place, tile * block_m)
                        tile += splits

    # An annotation is the buffer itself: two parameters that shared one would be one tensor.
    Queries: Any = T.Tensor((batch, rows, heads, channels), dtype)
    Keys: Any = T.Tensor((batch, keys, kv_heads, channels), dtype)
    Values: Any = T.Tensor((batch, keys, kv_heads, channels), dtype)
    Results: Any = T.Tensor((batch, rows, heads, channels), dtype)

    def attention(Q: Queries, K: Keys, V: Values, Out: Results, splits: T.int32) -> None:
        walk(Q, K, V, Out, splits)

    def fixed_attention(Q: Queries, K: Keys, V: Values, Out: Results) -> None:
        walk(Q, K, V, Out, fixed_splits)

    fixed_splits = fixed and fixed.splits
    return T.prim_func(fixed_attention if fixed else attention)


def _packed_gemm(k_pack: int) -> Callable[..., Any]:
    gemm: Callable[..., Any] = T.gemm
    if k_pack == 1:
        return gemm
    if "k_pack" not in inspect.signature(gemm).parameters:
        # Since the language was split into dialects, only ROCm's takes `k_pack`.
        gemm = importlib.import_module("tilelang.rocm.language").gemm
    return functools.partial(gemm, k_pack=k_pack)
