"""Pipelined loops whose trips depend on each other, or on what comes before and after."""

from collections.abc import Callable
from typing import Any

import tilelang.language as T
import torch
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.barriers import pause
from kernelgate.suites.language.tilelang_probes.probe import Program

TRIPS, ROWS, COLS, THREADS, STAGES = 5, 16, 64, 128, 2
TILE = (ROWS, COLS)


def _program(body: Any, answer: Callable[[Tensor], Tensor]) -> Program:
    """`body` sums into `total`. `answer` gets the tiles along its first axis."""

    @T.prim_func
    def main(x: T.Tensor((ROWS, TRIPS * COLS), "float32"), y: T.Tensor(TILE, "float32")) -> None:
        with T.Kernel(1, threads=THREADS):
            tile = T.alloc_shared(TILE, "float32")
            total = T.alloc_fragment(TILE, "float32")
            T.clear(total)
            body(x, tile, total)
            T.copy(total, y)

    return Program(main, lambda x: {"y": answer(x.view(ROWS, TRIPS, COLS).transpose(0, 1))})


@T.macro
def _add(total: Any, tile: Any, weight: Any) -> None:
    """Upside down, so that each thread reads what another one staged."""
    for i, j in T.Parallel(ROWS, COLS):
        total[i, j] += tile[ROWS - 1 - i, j] * weight


def _weighted(tiles: Tensor) -> Tensor:
    return (tiles * torch.arange(1, len(tiles) + 1)[:, None, None]).sum(0).flip(0)


def last_tile_read_after_the_loop() -> Program:
    @T.macro
    def body(x: Any, tile: Any, total: Any) -> None:
        for k in T.Pipelined(TRIPS - 1, num_stages=STAGES):
            T.copy(x[0, k * COLS], tile)
            _add(total, tile, k + 1)
        _add(total, tile, 100)

    return _program(body, lambda tiles: _weighted(tiles[:-1]) + 100 * tiles[-2].flip(0))


def bias_staged_before_the_loop() -> Program:
    @T.macro
    def body(x: Any, tile: Any, total: Any) -> None:
        bias = T.alloc_shared((COLS,), "float32")
        T.copy(x[0, 0:COLS], bias)
        for k in T.Pipelined(TRIPS, num_stages=STAGES):
            T.copy(x[0, k * COLS], tile)
            _add(total, tile, k + 1)
        for i, j in T.Parallel(ROWS, COLS):
            total[i, j] += bias[j]

    return _program(body, lambda tiles: _weighted(tiles) + tiles[0, 0])


def sum_carried_in_shared_memory() -> Program:
    @T.macro
    def body(x: Any, tile: Any, total: Any) -> None:
        carried = T.alloc_shared(TILE, "float32")
        T.clear(carried)
        for k in T.Pipelined(TRIPS, num_stages=STAGES):
            T.copy(x[0, k * COLS], tile)
            _add(carried, tile, k + 1)
        _add(total, carried, 1)

    return _program(body, lambda tiles: _weighted(tiles).flip(0))


def offset_carried_in_a_variable() -> Program:
    @T.macro
    def body(x: Any, tile: Any, total: Any) -> None:
        offset = T.alloc_var("int32", init=0)
        for k in T.Pipelined(TRIPS, num_stages=STAGES):
            T.copy(x[0, offset * COLS], tile)
            _add(total, tile, k + 1)
            offset += 1

    return _program(body, _weighted)


def tile_changed_in_place() -> Program:
    @T.macro
    def body(x: Any, tile: Any, total: Any) -> None:
        for k in T.Pipelined(TRIPS, num_stages=STAGES):
            T.copy(x[0, k * COLS], tile)
            for i, j in T.Parallel(ROWS, COLS):
                tile[i, j] = tile[i, j] * 2 + 1
            _add(total, tile, k + 1)

    return _program(body, lambda tiles: _weighted(tiles * 2 + 1))


def tile_staged_in_halves() -> Program:
    half = ROWS // 2

    @T.macro
    def body(x: Any, tile: Any, total: Any) -> None:
        for k in T.Pipelined(TRIPS, num_stages=STAGES):
            T.copy(x[0:half, k * COLS : (k + 1) * COLS], tile[half:ROWS, :])
            T.copy(x[half:ROWS, k * COLS : (k + 1) * COLS], tile[0:half, :])
            _add(total, tile, k + 1)

    return _program(body, lambda tiles: _weighted(tiles.roll(half, 1)))


def reduction_in_each_trip() -> Program:
    """Across warps, whose numbers a producer shifts."""

    @T.macro
    def body(x: Any, tile: Any, total: Any) -> None:
        values = T.alloc_fragment(TILE, "float32")
        sums = T.alloc_fragment((COLS,), "float32")
        for k in T.Pipelined(TRIPS, num_stages=STAGES):
            T.copy(x[0, k * COLS], tile)
            T.copy(tile, values)
            T.reduce_sum(values, sums, dim=0)
            for i, j in T.Parallel(ROWS, COLS):
                total[i, j] += sums[j] * (k + 1)

    return _program(body, lambda tiles: _weighted(tiles).sum(0).expand(TILE))


def stages_given_by_hand() -> Program:
    @T.macro
    def body(x: Any, tile: Any, total: Any) -> None:
        for k in T.Pipelined(TRIPS, order=[1, 0], stage=[0, 2]):
            T.copy(x[0, k * COLS], tile)
            _add(total, tile, k + 1)

    return _program(body, _weighted)


def while_in_each_trip() -> Program:
    @T.macro
    def body(x: Any, tile: Any, total: Any) -> None:
        weight = T.alloc_var("int32", init=0)
        for k in T.Pipelined(TRIPS, num_stages=STAGES):
            T.copy(x[0, k * COLS], tile)
            while weight <= k:
                weight += 1
            _add(total, tile, weight)

    return _program(body, _weighted)


def bulk_copy_in(loop: str) -> Program:
    """Two trips that each wait for TMA, on a barrier whose phase the compiler must follow."""

    @T.macro
    def trip(x: Any, tile: Any, total: Any, k: Any) -> None:
        T.copy(x[0, k * COLS], tile, prefer_instruction="tma")
        _add(total, tile, k + 1)

    @T.macro
    def body(x: Any, tile: Any, total: Any) -> None:
        if loop == "while":
            count = T.alloc_var("int32", init=0)
            while count < 2:
                trip(x, tile, total, count)
                count += 1
        else:
            for k in T.serial(2):
                trip(x, tile, total, k)
        # A copy that was not waited for must land before the block ends, or it may fault.
        pause(True)

    return _program(body, lambda tiles: _weighted(tiles[:2]))


def tile_stored_in_each_trip() -> Program:
    """A store from shared memory must have read it before the next trip writes there."""
    shape = (ROWS, TRIPS * COLS)

    @T.prim_func
    def main(x: T.Tensor(shape, "float32"), y: T.Tensor(shape, "float32")) -> None:
        with T.Kernel(1, threads=THREADS):
            tile = T.alloc_shared(TILE, "float32")
            result = T.alloc_shared(TILE, "float32")
            for k in T.Pipelined(TRIPS, num_stages=STAGES):
                T.copy(x[0, k * COLS], tile)
                for i, j in T.Parallel(ROWS, COLS):
                    result[i, j] = tile[ROWS - 1 - i, j]
                T.copy(result, y[0, k * COLS])

    return Program(main, lambda x: {"y": x.flip(0)})


def effects_around_the_loop() -> Program:
    """The threads that warp specialisation adds must not repeat a side effect."""

    @T.prim_func
    def main(
        x: T.Tensor((ROWS, TRIPS * COLS), "float32"),
        y: T.Tensor(TILE, "float32"),
        counts: T.Tensor((3,), "int32"),
    ) -> None:
        with T.Kernel(1, threads=THREADS):
            tile = T.alloc_shared(TILE, "float32")
            total = T.alloc_fragment(TILE, "float32")
            T.clear(total)
            T.atomic_add(counts[0], 1)
            for k in T.Pipelined(TRIPS, num_stages=STAGES):
                T.copy(x[0, k * COLS], tile)
                _add(total, tile, k + 1)
                T.atomic_add(counts[1], 1)
            T.atomic_add(counts[2], 1)
            T.copy(total, y)

    return Program(
        main,
        lambda x, counts: {
            "y": _weighted(x.view(ROWS, TRIPS, COLS).transpose(0, 1)),
            "counts": counts + THREADS * torch.tensor([1, TRIPS, 1]),
        },
        lambda: {"counts": torch.zeros(3)},
    )


def next_row_updated_atomically() -> Program:
    """Each trip loads what the same thread added to in the trip before."""

    @T.prim_func
    def main(x: T.Tensor((TRIPS + 1, THREADS), "int32")) -> None:
        with T.Kernel(1, threads=THREADS):
            row = T.alloc_shared((THREADS,), "int32")
            for k in T.Pipelined(TRIPS, num_stages=STAGES):
                for i in T.Parallel(THREADS):
                    row[i] = x[k, i]
                for i in T.Parallel(THREADS):
                    T.atomic_add(x[k + 1, i], row[i])

    return Program(main, lambda x: {"x": x.cumsum(0)})
