"""What the two forward kernels share: their signature, which keys count, and the softmax."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tilelang.language as T

from kernelgate.suites.sparse_mla.forms import TAIL, VALUE, Forward

BF16, FP32 = "bfloat16", "float32"
#: The slots of a query's indices that one step takes.
SLOTS = 64
SCALE = math.log2(math.e) / math.sqrt(VALUE + TAIL)
#: Where a row's maximum starts. From -inf, a row with no key would compute inf - inf.
FLOOR = -1e30


@dataclass(frozen=True)
class Work:
    """A block's share: some heads of one query, which all read one KV group."""

    form: Forward
    mutant: str | None
    Q: Any
    KV: Any
    Indices: Any
    Out: Any
    Lse: Any
    sequence: Any
    query: Any
    group: Any
    first_head: Any
    #: Less than the block's tile where the group has no more heads.
    heads: Any
    #: The keys below this one are in the tensor, and in the query's past.
    limit: Any

    @property
    def steps(self) -> Any:
        return T.ceildiv(self.Indices.shape[3], SLOTS)

    def head(self, row: Any) -> Any:
        return self.first_head + row

    def index(self, slot: Any) -> Any:
        """A slot past the last one holds padding."""
        listed = self.Indices[self.sequence, self.query, self.group, slot]
        return T.if_then_else(slot < self.Indices.shape[3], listed, -1)

    def loads(self, index: Any) -> Any:
        if self.mutant == "load_through_padding" or self.form.omits == "index_check":
            return T.bool(True)
        return T.And(index >= 0, index < self.limit)

    def bias(self, index: Any) -> Any:
        """Where a key's score starts."""
        lowest = -1 if self.mutant == "unmasked_minus_one" else 0
        counts = T.And(index >= lowest, index < self.limit)
        return T.if_then_else(counts, T.float32(0), -T.infinity(FP32))

    def key(self, index: Any, channel: Any) -> Any:
        return self.KV[self.sequence, index, self.group, channel]


@T.macro
def load_queries(work: Work, tile: Any, first_channel: int) -> None:
    if work.mutant == "q_ignored":
        T.fill(tile, 0)
    else:
        for h, c in T.Parallel(*tile.shape):
            tile[h, c] = T.if_then_else(
                h < work.heads,
                work.Q[work.sequence, work.query, work.head(h), first_channel + c],
                T.cast(0, BF16),
            )


@T.macro
def soften(scores: Any, top: Any, decay: Any, total: Any) -> None:
    """One step of the online softmax. Scores become weights, and earlier ones shrink by `decay`."""
    heads = scores.shape[0]
    part = T.alloc_fragment((heads,), FP32)
    T.reduce_max(scores, part, dim=1)
    for h in T.Parallel(heads):
        part[h] = T.max(part[h], top[h])
        decay[h] = T.exp2((top[h] - part[h]) * SCALE)
        top[h] = part[h]
    for h, j in T.Parallel(heads, SLOTS):
        scores[h, j] = T.exp2(scores[h, j] * SCALE - top[h] * SCALE)
    T.reduce_sum(scores, part, dim=1)
    for h in T.Parallel(heads):
        total[h] = total[h] * decay[h] + part[h]


@T.macro
def store_lse(work: Work, top: Any, total: Any) -> None:
    """With no key the total is 0, whose logarithm is the -inf that is wanted."""
    base = math.log(2) if work.mutant == "lse_in_base_e" else 1.0
    if work.mutant != "lse_unwritten":
        for h in T.Parallel(top.shape[0]):
            if h < work.heads:
                lse = T.log2(total[h]) + top[h] * SCALE
                work.Lse[work.sequence, work.query, work.head(h)] = base * lse


def reciprocal(total: Any) -> Any:
    return T.if_then_else(total == 0, T.float32(0), 1 / total)


@T.macro
def store_output(work: Work, out: Any, staged: Any, first_channel: int, sync: Any) -> None:
    """Through shared memory, so that each thread stores 16 bytes at a time."""
    T.copy(out, staged)
    sync()
    for h, c in T.Parallel(*staged.shape):
        if h < work.heads:
            work.Out[work.sequence, work.query, work.head(h), first_channel + c] = staged[h, c]


def forward_program(
    form: Forward, mutant: str | None, attend: Callable[[Work], None], tile: int, threads: int
) -> Any:
    """The PrimFunc in which each block does `attend` for a `tile` of heads."""
    batch, queries, keys, topk = map(T.dynamic, ("batch", "queries", "keys", "topk"))
    heads, groups = form.heads, form.groups
    per_group = heads // groups
    tiles = math.ceil(per_group / tile)
    ahead = 2 if mutant == "causal_off_by_one" else 1

    @T.prim_func
    def sparse_mla(
        Q: T.Tensor((batch, queries, heads, VALUE + TAIL), BF16),
        KV: T.Tensor((batch, keys, groups, VALUE + TAIL), BF16),
        Indices: T.Tensor((batch, queries, groups, topk), "int32"),
        Out: T.Tensor((batch, queries, heads, VALUE), BF16),
        Lse: T.Tensor((batch, queries, heads), FP32),
        q_start: T.int32,
        kv_stride: T.int32,
    ) -> None:
        # A query's tiles are neighbours in the grid, so that they find its keys in the cache.
        with T.Kernel(queries * tiles, batch, groups, threads=threads) as (block, sequence, group):
            # A variable, so that the division is done once.
            limit = T.alloc_var("int32")
            limit = T.min(keys, T.truncdiv(q_start + block // tiles + ahead, kv_stride))
            attend(
                Work(
                    *(form, mutant, Q, KV, Indices, Out, Lse),
                    sequence=sequence,
                    query=block // tiles,
                    group=group,
                    first_head=group * per_group + block % tiles * tile,
                    heads=T.min(tile, per_group - block % tiles * tile),
                    limit=limit,
                )
            )

    return sparse_mla
