"""Flash attention over packed sequences, in the arithmetic that fixtures/attention.py bounds.

Tensors are [rows, heads, channels]. A block takes one tile of one head of one sequence. `starts`
has each sequence's first row and first key, and then the totals. The gradient of the queries has
one kernel, and those of the keys and values another, so that neither needs an atomic.
"""

import triton
import triton.language as tl

HEADS, TILE = tl.constexpr(4), tl.constexpr(64)


@triton.jit
def _sequence(starts: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """The first row, the number of rows, the first key and the number of keys."""
    own = starts + 2 * tl.program_id(2)
    first_row, first_key = tl.load(own), tl.load(own + 1)
    return first_row, tl.load(own + 2) - first_row, first_key, tl.load(own + 3) - first_key


@triton.jit
def _offsets(
    row: tl.tensor, head: tl.tensor, heads: tl.constexpr, CHANNELS: tl.constexpr
) -> tl.tensor:
    return (row[:, None] * heads + head) * CHANNELS + tl.arange(0, CHANNELS)[None, :]


@triton.jit
def _seen(
    row: tl.tensor, key: tl.tensor, rows: tl.tensor, keys: tl.tensor, CAUSAL: tl.constexpr
) -> tl.tensor:
    """A causal mask ends at the last key."""
    seen = (row < rows) & (key < keys)
    if CAUSAL:
        seen &= key <= row + keys - rows
    return seen


@triton.jit
def _last_key(rows: tl.tensor, keys: tl.tensor, CAUSAL: tl.constexpr) -> tl.tensor:
    """The end of the keys that this block's rows see, which may be negative."""
    return tl.minimum(keys, (tl.program_id(0) + 1) * TILE + keys - rows) if CAUSAL else keys


@triton.jit
def forward(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    lse: tl.tensor,
    starts: tl.tensor,
    KV_HEADS: tl.constexpr,
    CHANNELS: tl.constexpr,
    CAUSAL: tl.constexpr,
    MUTANT: tl.constexpr,
) -> None:
    first_row, rows, first_key, keys = _sequence(starts)
    head, row = tl.program_id(1), tl.program_id(0) * TILE + tl.arange(0, TILE)
    kv_head = head % KV_HEADS if MUTANT == "wrong_kv_head" else head // (HEADS // KV_HEADS)
    own = _offsets(first_row + row, head, HEADS, CHANNELS)
    queries = tl.load(q + own, row[:, None] < rows, 0.0)
    most = tl.full((TILE,), float("-inf"), tl.float32)
    total = tl.zeros((TILE,), tl.float32)
    weighted = tl.zeros((TILE, CHANNELS), tl.float32)
    for start in range(0, _last_key(rows, keys, CAUSAL), TILE):
        key = start + tl.arange(0, TILE)
        theirs = _offsets(first_key + key, kv_head, KV_HEADS, CHANNELS)
        scores = tl.dot(queries, tl.load(k + theirs, key[:, None] < keys, 0.0).T) * CHANNELS**-0.5
        shifted = key + 1 if MUTANT == "causal_off_by_one" else key
        seen = _seen(row[:, None], shifted[None, :], rows, keys, CAUSAL)
        if MUTANT == "padding_keys_count":
            seen |= key[None, :] >= keys
        scores = tl.where(seen, scores, float("-inf"))
        new_most = tl.maximum(most, tl.max(scores, 1))
        base = tl.where(new_most > float("-inf"), new_most, 0.0)  # A row may have seen no key yet.
        p, rescale = tl.exp(scores - base[:, None]), tl.exp(most - base)
        total = total * rescale + tl.sum(p, 1)
        if MUTANT != "missing_rescale":
            weighted *= rescale[:, None]
        values = tl.load(v + theirs, key[:, None] < keys, 0.0)
        weighted = tl.dot(p.to(values.dtype), values, weighted)
        most = new_most
    total = tl.where(total > 0, total, 1.0)
    tl.store(out + own, weighted / total[:, None], row[:, None] < rows)
    tl.store(lse + (first_row + row) * HEADS + head, most + tl.log(total), row < rows)


@triton.jit
def backward_queries(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    dout: tl.tensor,
    out: tl.tensor,
    lse: tl.tensor,
    row_sums: tl.tensor,
    dq: tl.tensor,
    starts: tl.tensor,
    KV_HEADS: tl.constexpr,
    CHANNELS: tl.constexpr,
    CAUSAL: tl.constexpr,
    MUTANT: tl.constexpr,
) -> None:
    """Also writes the row sums of `dout * out`, which `backward_keys` reads."""
    first_row, rows, first_key, keys = _sequence(starts)
    head, row = tl.program_id(1), tl.program_id(0) * TILE + tl.arange(0, TILE)
    own, inside = _offsets(first_row + row, head, HEADS, CHANNELS), row[:, None] < rows
    queries, gradient = tl.load(q + own, inside, 0.0), tl.load(dout + own, inside, 0.0)
    sums = tl.sum(gradient.to(tl.float32) * tl.load(out + own, inside, 0.0).to(tl.float32), 1)
    if MUTANT == "missing_row_sum":
        sums = tl.zeros_like(sums)
    tl.store(row_sums + (first_row + row) * HEADS + head, sums, row < rows)
    log_sums = tl.load(lse + (first_row + row) * HEADS + head, row < rows, 0.0)
    total = tl.zeros((TILE, CHANNELS), tl.float32)
    for start in range(0, _last_key(rows, keys, CAUSAL), TILE):
        key = start + tl.arange(0, TILE)
        theirs = _offsets(first_key + key, head // (HEADS // KV_HEADS), KV_HEADS, CHANNELS)
        tile = tl.load(k + theirs, key[:, None] < keys, 0.0)
        values = tl.load(v + theirs, key[:, None] < keys, 0.0)
        p = tl.exp(tl.dot(queries, tile.T) * CHANNELS**-0.5 - log_sums[:, None])
        p = tl.where(_seen(row[:, None], key[None, :], rows, keys, CAUSAL), p, 0.0)
        ds = p * (tl.dot(gradient, values.T) - sums[:, None])
        total = tl.dot(ds.to(tile.dtype), tile, total)
    tl.store(dq + own, total * CHANNELS**-0.5, inside)


@triton.jit
def backward_keys(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    dout: tl.tensor,
    lse: tl.tensor,
    row_sums: tl.tensor,
    dk: tl.tensor,
    dv: tl.tensor,
    starts: tl.tensor,
    KV_HEADS: tl.constexpr,
    CHANNELS: tl.constexpr,
    CAUSAL: tl.constexpr,
    MUTANT: tl.constexpr,
) -> None:
    """Sums over the rows of every query head that reads this KV head. Its scores are transposed."""
    first_row, rows, first_key, keys = _sequence(starts)
    kv_head, key = tl.program_id(1), tl.program_id(0) * TILE + tl.arange(0, TILE)
    own, inside = _offsets(first_key + key, kv_head, KV_HEADS, CHANNELS), key[:, None] < keys
    tile, values = tl.load(k + own, inside, 0.0), tl.load(v + own, inside, 0.0)
    key_total = tl.zeros((TILE, CHANNELS), tl.float32)
    value_total = tl.zeros((TILE, CHANNELS), tl.float32)
    group: tl.constexpr = HEADS // KV_HEADS
    first_seeing = tl.maximum(0, tl.program_id(0) * TILE + rows - keys) if CAUSAL else 0
    for member in range(1 if MUTANT == "one_head_of_group" else group):
        head = kv_head * group + member
        for start in range(first_seeing, rows, TILE):
            row = start + tl.arange(0, TILE)
            theirs = _offsets(first_row + row, head, HEADS, CHANNELS)
            queries = tl.load(q + theirs, row[:, None] < rows, 0.0)
            gradient = tl.load(dout + theirs, row[:, None] < rows, 0.0)
            log_sums = tl.load(lse + (first_row + row) * HEADS + head, row < rows, 0.0)
            sums = tl.load(row_sums + (first_row + row) * HEADS + head, row < rows, 0.0)
            p = tl.exp(tl.dot(tile, queries.T) * CHANNELS**-0.5 - log_sums[None, :])
            p = tl.where(_seen(row[None, :], key[:, None], rows, keys, CAUSAL), p, 0.0)
            value_total = tl.dot(p.to(tile.dtype), gradient, value_total)
            ds = p * (tl.dot(values, gradient.T) - sums[None, :])
            key_total = tl.dot(ds.to(tile.dtype), queries, key_total)
    tl.store(dk + own, key_total * CHANNELS**-0.5, inside)
    tl.store(dv + own, value_total, inside)
