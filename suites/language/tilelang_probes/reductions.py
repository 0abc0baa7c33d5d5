"""Every reduction operator over one tile, for a type, a layout and a pair of memory spaces."""

import math
from typing import Any

import tilelang.language as T
import torch
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.folds import fold, lone_values, operators
from kernelgate.suites.language.tilelang_probes.probe import Arguments, Program, unrolled

ALLOCATORS = {"fragment": T.alloc_fragment, "shared": T.alloc_shared}


def tile_reduction(
    shape: tuple[int, ...],
    dim: int,
    threads: int,
    dtype: str,
    spaces: str = "fragment",
    clear: bool = True,
    batch: int | None = None,
    mutant: str | None = None,
) -> Program:
    """`spaces` is that of both buffers, `A_to_B`, or `reshaped` for a view of a flat fragment."""
    ops, extent = operators(dtype), shape[dim]
    kept = shape[:dim] + shape[dim + 1 :] or (1,)
    lanes, blocks = math.prod(kept), extent + 1
    source, _, target = spaces.replace("reshaped", "fragment").partition("_to_")
    target = target or source
    held = (shape[0], math.prod(shape[1:])) if spaces == "reshaped" else shape
    options = {"batch": batch} if batch else {}

    def reduce(op: str, tile: Any, result: Any) -> Any:
        if op == "abssum":  # Its own function has no `clear`.
            return T.reduce(tile, result, op, dim, clear, **options)
        return getattr(T, f"reduce_{op}")(tile, result, dim=dim, clear=clear, **options)

    def whole(tensor: Any, *first: Any) -> Any:
        return tensor[(*first, *[slice(None)] * (len(tensor.shape) - len(first)))]

    @T.macro
    def one(number: int, op: str, tile: Any, result: Any, part: Any) -> None:
        if part == number:
            if mutant == "last_element_dropped" and op == "sum":
                for i, j in T.Parallel(*shape):
                    tile[i, j] = T.if_then_else(j == extent - 1, 0, tile[i, j])
            reduce(op, T.reshape(tile, shape) if spaces == "reshaped" else tile, result)
            if mutant == "max_starts_at_zero" and op == "max":
                for i in T.Parallel(lanes):
                    result[i] = T.max(result[i], 0)

    @T.prim_func
    def main(
        x: T.Tensor((len(ops), blocks, *held), dtype), y: T.Tensor((len(ops), blocks, *kept), dtype)
    ) -> None:
        with T.Kernel(len(ops), blocks, threads=threads) as (part, block):
            tile = ALLOCATORS[source](held, dtype)
            result = ALLOCATORS[target](kept, dtype)
            T.copy(whole(x, part, block), tile)
            T.copy(whole(y, part, block), result)
            unrolled(one, ops, tile, result, part)
            T.copy(result, whole(y, part, block))

    def inputs() -> Arguments:
        x = torch.stack([lone_values(op, lanes, extent, dtype) for op in ops])
        x = x.view(len(ops), blocks, *kept[: len(shape) - 1], extent).movedim(-1, 2 + dim)
        # Before a clearing reduction, y holds what would spoil it. Otherwise, what rarely wins.
        start = {"min": 3, "max": 1 if "uint" in dtype else -3, "bitand": 111}
        before = [
            start.get(op, 1) if not clear else 0 if op in ("min", "bitand") else 9 for op in ops
        ]
        y = torch.tensor(before).view(-1, 1, *[1] * len(kept)).expand(-1, blocks, *kept)
        return {"x": x.reshape(len(ops), blocks, *held), "y": y}

    def reference(x: Tensor, y: Tensor) -> dict[str, Tensor]:
        for number, op in enumerate(ops):
            folded = fold(op, x[number].reshape(blocks, *shape), 1 + dim).view(blocks, *kept)
            y[number] = folded if clear else fold(op, torch.stack([folded, y[number]]), 0)
        return {"y": y}

    return Program(main, reference, inputs, ops)


def nan_reduction(dtype: str, clear: bool) -> Program:
    """A NaN at each position in turn is the answer with `nan_propagate`, and ignored without."""
    size, ops = 64, ("max", "min", "absmax")
    parts = [f"{op}{suffix}" for suffix in ("", "_propagating") for op in ops]

    @T.macro
    def one(number: int, op: str, tile: Any, result: Any, part: Any) -> None:
        if part == number:
            getattr(T, f"reduce_{op}")(tile, result, dim=1, clear=clear, nan_propagate=number >= 3)

    @T.prim_func
    def main(x: T.Tensor((size, size), dtype), y: T.Tensor((len(parts), size), dtype)) -> None:
        with T.Kernel(len(parts), threads=128) as part:
            tile = T.alloc_fragment((size, size), dtype)
            result = T.alloc_fragment((size,), dtype)
            T.copy(x, tile)
            T.fill(result, 1)
            unrolled(one, 2 * ops, tile, result, part)
            T.copy(result, y[part, :])

    def reference(x: Tensor) -> dict[str, Tensor]:
        x = x if clear else torch.cat([x, torch.ones(size, 1)], 1)
        ignoring = [
            fold(op, x.nan_to_num(9 if op == "min" else -9 * (op == "max")), 1) for op in ops
        ]
        return {"y": torch.stack(ignoring + [fold(op, x, 1) for op in ops])}

    return Program(
        main,
        reference,
        lambda: {"x": torch.randint(-8, 8, (size, size)).float().fill_diagonal_(torch.nan)},
        parts,
    )


def reducer(shape: tuple[int, int], threads: int, batch: int | None = None) -> Program:
    """`T.alloc_reducer` gathers each thread's share in a parallel loop."""
    (lanes, extent), ops = shape, ("sum", "max", "min")
    options = {"batch": batch} if batch else {}

    @T.macro
    def one(number: int, op: str, x: Any, y: Any, block: Any) -> None:
        tile = T.alloc_fragment(shape, "float32")
        result = T.alloc_reducer((lanes,), "float32", op=op, replication="all")
        T.copy(x[number, block, :, :], tile)
        T.fill(result, {"sum": 0, "max": -T.infinity("float32"), "min": T.infinity("float32")}[op])
        for i, j in T.Parallel(lanes, extent):
            if op == "sum":
                result[i] += tile[i, j]
            else:
                result[i] = getattr(T, op)(result[i], tile[i, j])
        T.finalize_reducer(result, **options)
        T.copy(result, y[number, block, :])

    @T.prim_func
    def main(
        x: T.Tensor((3, extent + 1, *shape), "float32"),
        y: T.Tensor((3, extent + 1, lanes), "float32"),
    ) -> None:
        with T.Kernel(extent + 1, threads=threads) as block:
            unrolled(one, ops, x, y, block)

    return Program(
        main,
        lambda x: {"y": torch.stack([fold(op, x[number], 2) for number, op in enumerate(ops)])},
        lambda: {"x": torch.stack([lone_values(op, lanes, extent, "float32") for op in ops])},
        ops,
    )
