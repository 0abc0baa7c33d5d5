"""Reductions whose last tile is partly padding. Each result is of one line: a row or a column."""

import triton
import triton.language as tl

#: A block takes this many lines, and this many elements of each in a step.
LINES, STEP = tl.constexpr(16), tl.constexpr(64)


@triton.constexpr_function
def _padding(op: str, mutant: str | None) -> float:
    if mutant == "zero_padding":
        return 0.0
    return {"max": float("-inf"), "min": float("inf")}.get(op, 0.0)


@triton.jit
def _reduced(tile: tl.tensor, OP: tl.constexpr, AXIS: tl.constexpr) -> tl.tensor:
    if OP == "sum":
        result = tl.sum(tile, AXIS)
    elif OP == "min":
        result = tl.min(tile, AXIS)
    else:
        result = tl.max(tl.abs(tile) if OP == "absmax" else tile, AXIS)
    return result


@triton.jit
def _combined(first: tl.tensor, second: tl.tensor, OP: tl.constexpr) -> tl.tensor:
    if OP == "sum":
        result = first + second
    else:
        result = tl.minimum(first, second) if OP == "min" else tl.maximum(first, second)
    return result


@triton.jit
def _places(
    start: tl.tensor, lines: tl.tensor, length: tl.tensor, AXIS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The offsets and the mask of one tile of a contiguous matrix, whose lines run along `AXIS`."""
    line = tl.expand_dims(tl.program_id(0) * LINES + tl.arange(0, LINES), AXIS)
    along = tl.expand_dims(start + tl.arange(0, STEP), 1 - AXIS)
    offsets = line * length + along if AXIS == 1 else along * lines + line
    return offsets, (line < lines) & (along < length)


@triton.jit
def reduce_lines(
    x: tl.tensor,
    y: tl.tensor,
    lines: tl.tensor,
    length: tl.tensor,
    OP: tl.constexpr,
    AXIS: tl.constexpr,
    MUTANT: tl.constexpr,
) -> None:
    total = tl.full((LINES,), _padding(OP, None), tl.float32)
    for start in range(0, length // STEP * STEP if MUTANT == "tail_dropped" else length, STEP):
        offsets, inside = _places(start, lines, length, AXIS)
        tile = tl.load(x + offsets, inside, _padding(OP, MUTANT)).to(tl.float32)
        total = _combined(total, _reduced(tile, OP, AXIS), OP)
    line = tl.program_id(0) * LINES + tl.arange(0, LINES)
    tl.store(y + line, total, line < lines)


@triton.jit
def softmax(
    x: tl.tensor,
    y: tl.tensor,
    lines: tl.tensor,
    length: tl.tensor,
    AXIS: tl.constexpr,
    MUTANT: tl.constexpr,
) -> None:
    """Online: one pass keeps a running maximum and a sum, and a second pass divides."""
    most = tl.full((LINES,), float("-inf"), tl.float32)
    total = tl.zeros((LINES,), tl.float32)
    for start in range(0, length, STEP):
        offsets, inside = _places(start, lines, length, AXIS)
        tile = tl.load(x + offsets, inside, _padding("max", MUTANT)).to(tl.float32)
        new_most = tl.maximum(most, tl.max(tile, AXIS))
        if MUTANT != "missing_rescale":
            total *= tl.exp(most - new_most)
        total += tl.sum(tl.exp(tile - tl.expand_dims(new_most, AXIS)), AXIS)
        most = new_most
    for start in range(0, length, STEP):
        offsets, inside = _places(start, lines, length, AXIS)
        terms = tl.exp(tl.load(x + offsets, inside).to(tl.float32) - tl.expand_dims(most, AXIS))
        tl.store(y + offsets, terms / tl.expand_dims(total, AXIS), inside)


@triton.jit
def reduce_scores(
    q: tl.tensor,
    k: tl.tensor,
    y: tl.tensor,
    keys: tl.tensor,
    ROWS: tl.constexpr,
    OP: tl.constexpr,
) -> None:
    """Reduces each row of `q @ k.T`, with 32 channels. A padding key scores 0 unless masked."""
    row, channel = tl.arange(0, ROWS), tl.arange(0, 32)[None, :]
    queries = tl.load(q + row[:, None] * 32 + channel)
    total = tl.full((ROWS,), _padding(OP, None), tl.float32)
    for start in range(0, keys, STEP):
        key = start + tl.arange(0, STEP)
        tile = tl.load(k + key[:, None] * 32 + channel, key[:, None] < keys, 0.0)
        scores = tl.where(key[None, :] < keys, tl.dot(queries, tile.T), _padding(OP, None))
        total = _combined(total, _reduced(scores, OP, 1), OP)
    tl.store(y + row, total)
