"""The smallest scheduler that can lose its first-tile flag, in each shape that might lose it.

This is the fault of https://github.com/Dao-AILab/flash-attention/pull/2705. The flag is not among
the values that the DSL extracts, so a rebuild through the constructor sets it again. Whether the
DSL rebuilds the object at all depends on its version and on the shape of the code.
"""

from dataclasses import dataclass
from typing import Any, Self

import cutlass
import cutlass.cute as cute
from cutlass import Boolean, Int32, const_expr

from kernelgate.suites.schedulers.launching import Kernel, array, compile_kernel

SHAPES = {
    "plain": "no dynamic branch touches the scheduler",
    "selfcall": "one of its methods calls another under a dynamic `if`",
    "optin": "the same, in a class that sets `_dsl_thread_self_in_staged_cf`",
    "branch": "the kernel calls one of its methods under a dynamic `if`",
}

#: A lost flag shows as this many visits, instead of as a hang.
MOST_VISITS = 8


def count_visits(shape: str, fixed: bool) -> Kernel:
    """Takes the visit counters and their number. `fixed` copies the flag in a rebuild."""
    return compile_kernel(_CountVisits(shape, fixed), arrays=1, integers=1)


class _Scheduler:
    def __init__(self, tile: Int32, tiles: Int32, fixed: bool) -> None:
        self.tile, self.tiles, self.fixed = tile, tiles, fixed
        self.first = True

    def clamp(self, tile: Int32) -> Int32:
        return cutlass.min(tile, self.tiles - 1)

    def advance(self) -> None:
        self.first = False

    def current(self) -> tuple[Int32, Boolean]:
        return self.tile, Boolean(self.first)

    @cute.jit
    def current_clamped(self) -> tuple[Int32, Boolean]:
        tile = self.tile
        if tile >= self.tiles:
            tile = self.clamp(tile)
        return tile, Boolean(self.first)

    def __extract_mlir_values__(self) -> list[Any]:
        return [self.tile.ir_value(), self.tiles.ir_value()]

    def __new_from_mlir_values__(self, values: list[Any]) -> Self:
        rebuilt = type(self)(Int32(values[0]), Int32(values[1]), self.fixed)
        if self.fixed:
            rebuilt.first = self.first
        return rebuilt


class _OptedIn(_Scheduler):
    _dsl_thread_self_in_staged_cf = True


@dataclass(frozen=True)
class _CountVisits:
    shape: str
    fixed: bool

    @cute.jit
    def __call__(self, visits: cute.Pointer, tiles: Int32) -> None:
        self.kernel(array(visits, tiles), tiles).launch(grid=(tiles, 1, 1), block=(1, 1, 1))

    @cute.kernel
    def kernel(self, visits: cute.Tensor, tiles: Int32) -> None:
        kind = _OptedIn if const_expr(self.shape == "optin") else _Scheduler
        scheduler = kind(Int32(cute.arch.block_idx()[0]), tiles, self.fixed)
        tile, valid = scheduler.current()
        number = Int32(0)
        while valid and number < MOST_VISITS:
            visits[tile] = visits[tile] + 1
            number += 1
            scheduler.advance()
            if const_expr(self.shape == "branch"):  # noqa: SIM102 (one is static, one dynamic)
                if tile >= tiles:
                    tile = scheduler.clamp(tile)
            if const_expr(self.shape in ("selfcall", "optin")):
                tile, valid = scheduler.current_clamped()
            else:
                tile, valid = scheduler.current()
