"""The forward pass with a role for each warpgroup, scheduled by hand.

The gatherer copies 64 keys a step into one of two buffers. The leader scores them, publishes their
weights, and sums the left half of the values. The follower sums the right half.

The design follows TileLang's example, examples/deepseek_v32/sparse_mla_fwd_pipelined.py in
https://github.com/tile-ai/tilelang.
"""

import functools
from dataclasses import dataclass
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
from kernelgate.suites.sparse_mla.forms import TAIL, VALUE, Pipelined

#: The threads of a warpgroup, and the rows of its matrix instruction.
WARPGROUP, TILE = 128, 64
HALF = VALUE // 2
#: Eight threads copy a key, each eight channels (16 bytes) at a time.
LANES = WIDTH = 8
KEYS_AT_ONCE = WARPGROUP // LANES
TURNS = SLOTS // KEYS_AT_ONCE
#: Named barriers, clear of the low numbers that TileLang takes for itself.
LEADER, FOLLOWER, CONSUMERS = 8, 9, 10

# 0.1.9 gave the product that does not wait a name of its own, and made cp.async count elements.
_start_gemm = getattr(T, "wgmma_gemm", None) or functools.partial(T.gemm, wg_wait=-1)
_COPY_SIZE = WIDTH if hasattr(T, "wgmma_gemm") else 2 * WIDTH


@dataclass(frozen=True)
class Parts:
    """Tiles of the two halves of the value's channels, and of the tail."""

    left: Any
    right: Any
    tail: Any


@dataclass(frozen=True)
class Shared:
    q: Parts
    #: These and `bias` have the buffer as their first axis.
    keys: Parts
    bias: Any
    weights: Any
    decay: Any
    norm: Any
    #: A buffer's keys have landed.
    gathered: Any
    #: Both halves of a buffer have been summed, so it and the weights may be overwritten.
    released: Any
    #: A step's weights and decay are there.
    published: Any


@T.macro
def _await_step(barriers: Any, step: Any) -> None:
    T.barrier_wait(barriers[step % 2], step // 2 % 2)


@T.macro
def _copy_key(work: Work, index: Any, rows: Any, place: Any, first_channel: int) -> None:
    """Where its predicate is false, cp.async reads nothing and writes zeros."""
    buffer, row, lane = place
    for piece in T.unroll(rows.shape[2] // (LANES * WIDTH)):
        channel = (piece * LANES + lane) * WIDTH
        T.ptx_cp_async(
            T.access_ptr(rows[buffer, row, channel], "w", WIDTH),
            T.access_ptr(work.key(index, first_channel + channel), "r", WIDTH),
            _COPY_SIZE,
            work.loads(index),
        )


@T.macro
def _gather(work: Work, shared: Shared, thread: Any) -> None:
    indices = T.alloc_local((TURNS,), "int32")
    if work.mutant == "missing_barrier":
        # Planted with the fault, so that the leader always wins the race: 0.2 ms.
        for _ in T.serial(20):
            T.evaluate(T.call_extern("handle", "__nanosleep", 10_000))
    for step in T.serial(work.steps):
        # Fetched before the wait, which hides their latency.
        for turn in T.unroll(TURNS):
            indices[turn] = work.index(step * SLOTS + turn * KEYS_AT_ONCE + thread // LANES)
        if step >= 2:
            _await_step(shared.released, step - 2)
        for turn in T.unroll(TURNS):
            row = turn * KEYS_AT_ONCE + thread // LANES
            place = (step % 2, row, thread % LANES)
            _copy_key(work, indices[turn], shared.keys.left, place, 0)
            _copy_key(work, indices[turn], shared.keys.right, place, HALF)
            _copy_key(work, indices[turn], shared.keys.tail, place, VALUE)
            if thread % LANES == 0:
                shared.bias[step % 2, row] = work.bias(indices[turn])
        # One arrival when the copies land, and one that orders the ordinary stores.
        T.cp_async_barrier_noinc(shared.gathered[step % 2])
        T.barrier_arrive(shared.gathered[step % 2])


@T.macro
def _lead(work: Work, shared: Shared) -> None:
    scores = T.alloc_fragment((TILE, SLOTS), FP32)
    weights = T.alloc_fragment((TILE, SLOTS), BF16)
    out = T.alloc_fragment((TILE, HALF), FP32)
    top = T.alloc_fragment((TILE,), FP32)
    decay = T.alloc_fragment((TILE,), FP32)
    total = T.alloc_fragment((TILE,), FP32)
    q, keys = shared.q, shared.keys
    T.fill(out, 0)
    T.fill(total, 0)
    T.fill(top, FLOOR)
    for step in T.serial(work.steps):
        # Only the first wait is dropped: without the rest, the barriers' phases could deadlock.
        if step >= (1 if work.mutant == "missing_barrier" else 0):
            _await_step(shared.gathered, step)
        for h, j in T.Parallel(TILE, SLOTS):
            scores[h, j] = shared.bias[step % 2, j]
        T.fence_proxy_async()
        _start_gemm(q.left, keys.left[step % 2, :, :], scores, transpose_B=True)
        if work.mutant != "tail_channels_ignored":
            _start_gemm(q.tail, keys.tail[step % 2, :, :], scores, transpose_B=True)
        T.gemm(q.right, keys.right[step % 2, :, :], scores, transpose_B=True)
        soften(scores, top, decay, total)
        T.copy(scores, weights)
        if step >= 1:
            _await_step(shared.released, step - 1)
        T.copy(weights, shared.weights)
        T.copy(decay, shared.decay)
        T.fence_proxy_async()
        T.barrier_arrive(shared.published[0])
        for h, c in T.Parallel(TILE, HALF):
            out[h, c] *= decay[h]
        T.gemm(weights, keys.left[step % 2, :, :], out)
        T.barrier_arrive(shared.released[step % 2])
    for h in T.Parallel(TILE):
        decay[h] = reciprocal(total[h])
    T.copy(decay, shared.norm)
    T.sync_threads(CONSUMERS, 2 * WARPGROUP)
    store_lse(work, top, total)
    for h, c in T.Parallel(TILE, HALF):
        out[h, c] *= decay[h]
    store_output(work, out, q.left, 0, functools.partial(T.sync_threads, LEADER, WARPGROUP))


@T.macro
def _follow(work: Work, shared: Shared) -> None:
    out = T.alloc_fragment((TILE, HALF), FP32)
    T.fill(out, 0)
    for step in T.serial(work.steps):
        T.barrier_wait(shared.published[0], step % 2)
        for h, c in T.Parallel(TILE, HALF):
            out[h, c] *= shared.decay[h]
        T.gemm(shared.weights, shared.keys.right[step % 2, :, :], out)
        T.barrier_arrive(shared.released[step % 2])
    T.sync_threads(CONSUMERS, 2 * WARPGROUP)
    for h, c in T.Parallel(TILE, HALF):
        out[h, c] *= shared.norm[h]
    sync = functools.partial(T.sync_threads, FOLLOWER, WARPGROUP)
    store_output(work, out, shared.q.right, HALF, sync)


@T.macro
def _attend(work: Work) -> None:
    # Each gets a name of its own: up to 0.1.9, a buffer with none is declared with none.
    q_left = T.alloc_shared((TILE, HALF), BF16)
    q_right = T.alloc_shared((TILE, HALF), BF16)
    q_tail = T.alloc_shared((TILE, TAIL), BF16)
    left = T.alloc_shared((2, SLOTS, HALF), BF16)
    right = T.alloc_shared((2, SLOTS, HALF), BF16)
    tail = T.alloc_shared((2, SLOTS, TAIL), BF16)
    bias = T.alloc_shared((2, SLOTS), FP32)
    weights = T.alloc_shared((TILE, SLOTS), BF16)
    decay = T.alloc_shared((TILE,), FP32)
    norm = T.alloc_shared((TILE,), FP32)
    gathered = T.alloc_barrier([2 * WARPGROUP] * 2)
    released = T.alloc_barrier([2 * WARPGROUP] * 2)
    published = T.alloc_barrier([WARPGROUP])
    q, keys = Parts(q_left, q_right, q_tail), Parts(left, right, tail)
    shared = Shared(q, keys, bias, weights, decay, norm, gathered, released, published)

    thread = T.get_thread_binding()
    if thread < WARPGROUP:
        T.set_max_nreg(232, 1)
        load_queries(work, shared.q.left, 0)
        load_queries(work, shared.q.tail, VALUE)
        T.fence_proxy_async()
        T.sync_threads(CONSUMERS, 2 * WARPGROUP)
        _lead(work, shared)
    elif thread < 2 * WARPGROUP:
        T.set_max_nreg(184, 1)
        load_queries(work, shared.q.right, HALF)
        T.fence_proxy_async()
        T.sync_threads(CONSUMERS, 2 * WARPGROUP)
        _follow(work, shared)
    else:
        T.set_max_nreg(80, 0)
        _gather(work, shared, thread - 2 * WARPGROUP)


def pipelined(form: Pipelined, mutant: str | None = None) -> Any:
    return forward_program(form, mutant, _attend, TILE, threads=3 * WARPGROUP)
