"""Parts of swizzled layouts and tensors, which must reach the elements that the whole does."""

from collections.abc import Callable
from typing import Any

import cutlass.cute as cute
from cutlass import Int32

from kernelgate.suites.language.cute_probes.launching import Kernel, array, compile_kernel, thread

COLS = 2

#: Each takes the layout and a row, and gives the offset of that row's first column.
PARTS: dict[str, Callable[[Any, Int32], Any]] = {
    "whole": lambda layout, row: layout((row, 0)),
    "column": lambda layout, row: cute.slice_(layout, (None, 0))(row),
    "grouped": lambda layout, row: cute.group_modes(layout, 0, 2)(((row, 0),)),
    "divided": lambda layout, row: cute.zipped_divide(layout, (4, 1))((row % 4, (row // 4, 0))),
    "selected": lambda layout, row: cute.select(layout, [1, 0])((0, row)),
}

SHAPE, TILE = (8, 16), (4, 8)
#: Each takes a tensor of `SHAPE`, and gives an element of its last `TILE`.
TILES: dict[str, Callable[[cute.Tensor, Int32, Int32], Any]] = {
    "whole": lambda x, row, col: x[TILE[0] + row, TILE[1] + col],
    "local_tile": lambda x, row, col: cute.local_tile(x, TILE, (1, 1))[row, col],
}


def swizzled(offset: int, bits: int, base: int, shift: int) -> int:
    return offset ^ (offset >> shift & ((1 << bits) - 1) << base)


def build(part: str, rows: int, swizzle: tuple[int, int, int]) -> Kernel:
    return compile_kernel(_offsets, "int32", threads=rows, part=part, rows=rows, swizzle=swizzle)


def _offsets(out: cute.Pointer, part: str, rows: int, swizzle: tuple[int, int, int]) -> None:
    plain = cute.make_layout((rows, COLS), stride=(COLS, 1))
    layout = cute.make_composed_layout(cute.make_swizzle(*swizzle), 0, plain)
    array(out, rows)[thread()] = Int32(PARTS[part](layout, thread()))


def build_tile(part: str, pitch: str, swizzle: tuple[int, int, int]) -> Kernel:
    constants: dict[str, Any] = {"part": part, "static": pitch == "static", "swizzle": swizzle}
    return compile_kernel(_tile, "int32", "int32", int, threads=TILE[0] * TILE[1], **constants)


def _tile(
    x: cute.Pointer,
    out: cute.Pointer,
    pitch: Int32,
    part: str,
    static: bool,
    swizzle: tuple[int, int, int],
) -> None:
    plain = cute.make_layout(SHAPE, stride=(SHAPE[1] if static else pitch, 1))
    whole = cute.make_tensor(x, cute.make_composed_layout(cute.make_swizzle(*swizzle), 0, plain))
    row, col = thread() // TILE[1], thread() % TILE[1]
    array(out, *TILE)[row, col] = TILES[part](whole, row, col)
