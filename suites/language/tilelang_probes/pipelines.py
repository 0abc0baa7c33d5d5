"""A pipelined loop that stages tiles, for each way to load them and each loop around it."""

from typing import Any

import tilelang.language as T
import torch
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.probe import Arguments, Program

ROWS, COLS = 64, 32
#: Fewer blocks than items, so that each goes round again with its barriers in another phase.
WALKERS = 3
#: The trips of each item, where they are known only at run time: up to twice the most stages + 1.
COUNTS = (3, 0, 5, 1, 9, 2, 4, 7, 6, 8)


def staged_loop(
    load: str, stages: int, trips: int | str, nest: str = "none", mutant: str | None = None
) -> Program:
    """Each item sums its own count of tiles, with weights that tell the trips apart."""
    counts = (trips,) * len(COUNTS) if isinstance(trips, int) else COUNTS
    items, depth = len(counts), max(1, *counts)
    first = 2 if nest == "offset" else 0
    # An odd length rules TMA out for the vector, so the loop mixes two kinds of copy.
    length = depth * COLS - (load == "ragged")

    @T.macro
    def trip(x: Any, v: Any, w: Any, order: Any, buffers: Any, item: Any, k: Any) -> None:
        tile, vector, weights, total = buffers
        if load == "loop":
            for i, j in T.Parallel(ROWS, COLS):
                tile[i, j] = x[item * ROWS + i, k * COLS + j]
        elif load == "gather":
            T.copy(x[item * ROWS, order[k] * COLS], tile)
        elif load != "vector":
            T.copy(x[item * ROWS, k * COLS], tile)
        if load == "mixed":
            for j in T.Parallel(COLS):
                vector[j] = v[item, k * COLS + j]
        elif load in ("vector", "ragged"):
            T.copy(v[item, k * COLS : (k + 1) * COLS], vector)
        if load in ("mixed", "vector", "ragged"):
            for i, j in T.Parallel(ROWS, COLS):
                total[i, j] += T.cast(vector[COLS - 1 - j], "float32") * (k + 2)
        if load == "product":
            T.copy(w[k * COLS, 0], weights)
            T.gemm(tile, weights, total)
        elif load != "vector":
            for i, j in T.Parallel(ROWS, COLS):
                total[i, j] += T.cast(tile[ROWS - 1 - i, j], "float32") * (k + 1)

    @T.macro
    def loop(x: Any, v: Any, w: Any, order: Any, buffers: Any, item: Any, count: Any) -> None:
        for k in T.Pipelined(first, count, num_stages=stages):
            if load == "guarded":
                if order[k] % 3 != 1:
                    trip(x, v, w, order, buffers, item, k)
            else:
                trip(x, v, w, order, buffers, item, k)

    def count_of(n: Any, item: Any) -> Any:
        if mutant == "short_loop_skipped":
            return T.if_then_else(n[item] < stages, 0, n[item])
        return trips if isinstance(trips, int) else n[item]

    @T.macro
    def work(x: Any, v: Any, w: Any, order: Any, n: Any, y: Any, buffers: Any, item: Any) -> None:
        count = count_of(n, item)
        if mutant != "total_kept_between_waves" or item < WALKERS:
            T.clear(buffers[-1])
        if nest == "if":
            if count != 4:
                loop(x, v, w, order, buffers, item, count)
        else:
            loop(x, v, w, order, buffers, item, count)
        if nest == "twice":
            loop(x, v, w, order, buffers, item, count)
        T.copy(buffers[-1], y[item, :, :])

    blocks = WALKERS if nest in ("for", "while", "persistent") else items

    @T.prim_func
    def main(
        x: T.Tensor((items * ROWS, depth * COLS), "float16"),
        v: T.Tensor((items, length), "float16"),
        w: T.Tensor((depth * COLS, COLS), "float16"),
        order: T.Tensor((depth,), "int32"),
        n: T.Tensor((items,), "int32"),
        y: T.Tensor((items, ROWS, COLS), "float32"),
    ) -> None:
        with T.Kernel(blocks, threads=128) as block:
            tile = T.alloc_shared((ROWS, COLS), "float16")
            vector = T.alloc_shared((COLS,), "float16")
            weights = T.alloc_shared((COLS, COLS), "float16")
            total = T.alloc_fragment((ROWS, COLS), "float32")
            buffers = (tile, vector, weights, total)
            if nest == "for":
                for wave in T.serial(T.ceildiv(items - block, WALKERS)):
                    work(x, v, w, order, n, y, buffers, wave * WALKERS + block)
            elif nest == "while":
                walked = T.alloc_var("int32")
                walked = block
                while walked < items:
                    work(x, v, w, order, n, y, buffers, walked)
                    walked += WALKERS
            elif nest == "persistent":
                for row, col in T.Persistent([2, items // 2], WALKERS, block):
                    work(x, v, w, order, n, y, buffers, row * (items // 2) + col)
            else:
                work(x, v, w, order, n, y, buffers, block)

    def reference(x: Tensor, v: Tensor, w: Tensor, order: Tensor, n: Tensor) -> dict[str, Tensor]:
        tiles = x.view(items, ROWS, depth, COLS)
        vectors = torch.nn.functional.pad(v, (0, depth * COLS - length)).view(items, depth, COLS)
        y = torch.zeros(items, ROWS, COLS, dtype=torch.float64)
        for item, count in enumerate(n.tolist()):
            for k in range(first, 0 if nest == "if" and count == 4 else count):
                tile = tiles[item, :, order[k] if load == "gather" else k]
                if load == "product":
                    y[item] += tile @ w.view(depth, COLS, COLS)[k]
                elif load != "vector" and (load != "guarded" or order[k] % 3 != 1):
                    y[item] += tile.flip(0) * (k + 1)
                if load in ("mixed", "vector", "ragged"):
                    y[item] += vectors[item, k].flip(0) * (k + 2)
        return {"y": y * (2 if nest == "twice" else 1)}

    def inputs() -> Arguments:
        return {"n": torch.tensor(counts), "order": torch.arange(depth).flip(0)}

    return Program(main, reference, inputs)
