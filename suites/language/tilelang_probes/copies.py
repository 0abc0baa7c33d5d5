"""Copies, fills and views: each element arrives, and nothing beside it is touched."""

import math
from typing import Any

import tilelang.language as T
import torch
from tilelang.layout import make_swizzled_layout
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.probe import Program, unrolled

ALLOCATORS = {"shared": T.alloc_shared, "fragment": T.alloc_fragment}


def distinct(*shape: int) -> Tensor:
    """Exact in every type of 8 bits or more but FP8. The period is a prime, so no tile repeats."""
    return (torch.arange(math.prod(shape)) % 113 + 5).view(shape)


def tiled_copy(
    route: str,
    dtype: str,
    tile: tuple[int, int],
    threads: int,
    edge: str,
    mutant: str | None = None,
) -> Program:
    """`route` names the spaces between x and y. Past an `aligned` edge TMA can still be used."""
    rows, cols = tile
    extra = {"none": (0, 0), "aligned": (3, 16), "odd": (1, 3)}[edge]
    shape = (2 * rows + extra[0], 2 * cols + extra[1])
    spaces = [] if route == "direct" else route.split("_")
    across = (shape[1] if mutant == "tail_tile_skipped" else shape[1] + cols - 1) // cols

    def window(tensor: Any, row: Any, col: Any) -> Any:
        return tensor[row * rows : (row + 1) * rows, col * cols : (col + 1) * cols]

    @T.prim_func
    def main(x: T.Tensor(shape, dtype), y: T.Tensor(shape, dtype)) -> None:
        with T.Kernel(T.ceildiv(shape[0], rows), across, threads=threads) as (row, col):
            if route == "direct":
                T.copy(window(x, row, col), window(y, row, col))
            else:
                first = ALLOCATORS[spaces[0]](tile, dtype)
                T.copy(window(x, row, col), first)
                if mutant == "corner_stale":
                    for i, j in T.Parallel(rows, cols):
                        if row + col == 0 and i == rows - 1 and j == cols - 1:
                            first[i, j] = x[i, j - 1]
                if len(spaces) == 1:
                    T.copy(first, window(y, row, col))
                else:
                    second = ALLOCATORS[spaces[1]](tile, dtype)
                    T.copy(first, second)
                    T.copy(second, window(y, row, col))

    return Program(main, lambda x: {"y": x}, lambda: {"x": distinct(*shape)})


def span_copy(dtype: str, start: int, length: int) -> Program:
    """A contiguous run through shared memory, which invites a bulk copy of 16-byte units."""
    size = 256

    @T.prim_func
    def main(x: T.Tensor((size,), dtype), y: T.Tensor((size,), dtype)) -> None:
        with T.Kernel(1, threads=64):
            staged = T.alloc_shared((length,), dtype)
            T.copy(x[start : start + length], staged)
            T.copy(staged, y[start : start + length])

    def reference(x: Tensor, y: Tensor) -> dict[str, Tensor]:
        y[start : start + length] = x[start : start + length]
        return {"y": y}

    return Program(main, reference, lambda: {"x": distinct(size)})


def window_copy(way: str) -> Program:
    """16x32 values, to or from a part of something larger."""
    rows, cols = 16, 32
    left = {"shifted": 1, "runtime_start": 4}.get(way, 0)
    width = cols if way == "padded" else 2 * cols
    held = "float16" if way == "converted" else "float32"

    @T.prim_func
    def main(
        x: T.Tensor((2 * rows, width), "float32"),
        y: T.Tensor((2 * rows, width), "float32"),
        n: T.int32,
    ) -> None:
        with T.Kernel(1, threads=128):
            staged = T.alloc_shared((rows, cols + 8 * (way == "padded")), held)
            if way == "padded":
                T.copy(x[0:rows, 0:cols], staged[0:rows, 0:cols])
                T.copy(staged[0:rows, 0:cols], y[0:rows, 0:cols])
            elif way == "runtime_start":
                T.copy(x[0:rows, n : n + cols], staged)
                T.copy(staged, y[0:rows, n : n + cols])
            elif way == "runtime_extent":
                T.copy(x[0:rows, 0:cols], staged)
                T.copy(staged[0:n, :], y[0:n, 0:cols])
            elif way == "stepped":
                T.copy(x[0:rows, 0 : 2 * cols : 2], staged)
                T.copy(staged, y[0:rows, 0:cols])
            else:
                if way == "swizzled":
                    T.annotate_layout({staged: make_swizzled_layout(staged)})
                if way == "async":
                    T.async_copy(x[0:rows, 0:cols], staged)
                    T.ptx_wait_group(0)
                elif way == "narrow":
                    T.copy(x[0:rows, 0:cols], staged, coalesced_width=2)
                else:
                    T.copy(x[0:rows, left : left + cols], staged)
                T.copy(staged, y[0:rows, left : left + cols])

    def reference(x: Tensor, y: Tensor, n: int) -> dict[str, Tensor]:
        at = (slice(n if way == "runtime_extent" else rows), slice(left, left + cols))
        y[at] = x[:rows, ::2] if way == "stepped" else x[at]
        return {"y": y}

    return Program(main, reference, lambda: {"x": distinct(2 * rows, width), "n": 4})


def past_the_edge(way: str, safe: int) -> Program:
    """A tile that overhangs its tensor on all four sides is padded with the safe value."""
    size, tile = 24, (32, 32)

    @T.prim_func
    def main(x: T.Tensor((size, size), "int32"), y: T.Tensor(tile, "int32"), at: T.int32) -> None:
        with T.Kernel(1, threads=128):
            staged = T.alloc_shared(tile, "int32")
            if safe != 0:
                T.annotate_safe_value({x: safe})
            if way == "copy":
                T.copy(x[at, at], staged)
            else:
                for i, j in T.Parallel(*tile):
                    staged[i, j] = x[at + i, at + j]
            T.copy(staged, y)

    return Program(
        main,
        lambda x: {"y": torch.nn.functional.pad(x, (3, 5, 3, 5), value=safe)},
        lambda: {"at": -3},
    )


def fill(dtype: str) -> Program:
    """A constant and a run-time value into each space. Negative ones have bits to spill over."""
    shape, constant = (16, 64), 200 if dtype.startswith("u") else -7
    parts = [
        f"{kind}_{space}" for kind in ("constant", "loaded") for space in ("global", *ALLOCATORS)
    ]

    @T.macro
    def one(number: int, part: str, x: Any, y: Any) -> None:
        value = constant if part.startswith("constant") else x[0]
        if part.endswith("global"):
            T.fill(y[number, :, :], value)
        else:
            tile = ALLOCATORS[part.split("_")[1]](shape, dtype)
            T.fill(tile, value)
            T.copy(tile, y[number, :, :])

    @T.prim_func
    def main(x: T.Tensor((1,), dtype), y: T.Tensor((len(parts), *shape), dtype)) -> None:
        with T.Kernel(1, threads=64):
            unrolled(one, parts, x, y)

    return Program(
        main,
        lambda x: {"y": x.expand(len(parts), *shape)},
        lambda: {"x": torch.tensor([constant])},
        parts,
    )


def region_fill(space: str, start: tuple[int, int], extent: tuple[int, int]) -> Program:
    shape = (32, 64)
    region = tuple(slice(low, low + size) for low, size in zip(start, extent, strict=True))

    @T.prim_func
    def main(x: T.Tensor(shape, "float32"), y: T.Tensor(shape, "float32")) -> None:
        with T.Kernel(1, threads=128):
            tile = ALLOCATORS[space](shape, "float32")
            T.copy(x, tile)
            T.sync_threads()
            T.fill(tile[region], 7)
            T.copy(tile, y)

    def reference(x: Tensor) -> dict[str, Tensor]:
        x[region] = 7
        return {"y": x}

    return Program(main, reference)


def transpose(shape: tuple[int, ...], dtype: str) -> Program:
    """Of the last two axes."""
    turned = (*shape[:-2], shape[-1], shape[-2])

    @T.prim_func
    def main(x: T.Tensor(shape, dtype), y: T.Tensor(turned, dtype)) -> None:
        with T.Kernel(1, threads=128):
            before = T.alloc_shared(shape, dtype)
            after = T.alloc_shared(turned, dtype)
            T.copy(x, before)
            T.transpose(before, after)
            T.copy(after, y)

    return Program(main, lambda x: {"y": x.mT}, lambda: {"x": distinct(*shape)})


def view(space: str, dtype: str, cols: int) -> Program:
    """16x64 of int16, read back with another shape or type."""
    shape, wide = (16, 64), getattr(torch, dtype)
    seen = (16 * 64 * 2 // wide.itemsize // cols, cols)

    @T.prim_func
    def main(x: T.Tensor(shape, "int16"), y: T.Tensor(seen, dtype)) -> None:
        with T.Kernel(1, threads=128):
            tile = ALLOCATORS.get(space, T.alloc_shared)(shape, "int16")
            if space == "swizzled":
                T.annotate_layout({tile: make_swizzled_layout(tile)})
            T.copy(x, tile)
            other = T.view(tile, seen, dtype)
            for i, j in T.Parallel(*seen):
                y[i, j] = other[i, j]

    return Program(
        main, lambda x: {"y": x.short().view(wide).view(seen)}, lambda: {"x": distinct(*shape)}
    )
