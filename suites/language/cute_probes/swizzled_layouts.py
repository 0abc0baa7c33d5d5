"""Parts of a swizzled layout of two columns, which must give the offsets that the whole does."""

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


def swizzled(offset: int, bits: int, base: int, shift: int) -> int:
    return offset ^ (offset >> shift & ((1 << bits) - 1) << base)


def build(part: str, rows: int, swizzle: tuple[int, int, int]) -> Kernel:
    return compile_kernel(_offsets, "int32", threads=rows, part=part, rows=rows, swizzle=swizzle)


def _offsets(out: cute.Pointer, part: str, rows: int, swizzle: tuple[int, int, int]) -> None:
    plain = cute.make_layout((rows, COLS), stride=(COLS, 1))
    layout = cute.make_composed_layout(cute.make_swizzle(*swizzle), 0, plain)
    array(out, rows)[thread()] = Int32(PARTS[part](layout, thread()))
