"""Three tile schedulers. Each hands a block its first work, and advances until it has none."""

from typing import Any, Self

import cutlass
import cutlass.cute as cute
from cutlass import Boolean, Constexpr, Int32, const_expr

from kernelgate.fixtures.tile_grids import TILE, WAVE, TileGrid

#: Batch, head, query block, and whether that is a tile at all.
Work = tuple[Int32, Int32, Int32, Boolean]

DROP_FIRST_FLAG = "drop_first_flag"


class Scheduler:
    """`first` is a plain Python attribute, as in FlashAttention: the DSL cannot see it."""

    def __init__(self, state: list[Int32], starts: cute.Tensor, mutant: str | None) -> None:
        self.index, self.marks, self.batches, self.heads, self.query_blocks = state
        self.starts, self.mutant = starts, mutant
        self.first = True

    @classmethod
    def create(cls, shape: tuple[Int32, ...], starts: cute.Tensor, mutant: str | None) -> Self:
        return cls([Int32(cute.arch.block_idx()[0]), Int32(0), *shape], starts, mutant)

    @staticmethod
    def launch_grid(grid: TileGrid) -> tuple[int, int, int]:
        raise NotImplementedError

    def current(self) -> Work:
        raise NotImplementedError

    def advance(self) -> None:
        self.first = False

    def mark(self) -> None:
        """Count a tile. Called under a dynamic `if`, it makes the DSL rebuild the scheduler."""
        self.marks += 1

    def __extract_mlir_values__(self) -> list[Any]:
        state = (self.index, self.marks, self.batches, self.heads, self.query_blocks)
        return [value.ir_value() for value in state]

    def __new_from_mlir_values__(self, values: list[Any]) -> Self:
        rebuilt = type(self)([Int32(value) for value in values], self.starts, self.mutant)
        if self.mutant != DROP_FIRST_FLAG:
            rebuilt.first = self.first
        return rebuilt


class SingleTile(Scheduler):
    """A block's work is its own coordinates, once."""

    @staticmethod
    def launch_grid(grid: TileGrid) -> tuple[int, int, int]:
        return grid.shape[::-1]

    def current(self) -> Work:
        _, head, batch = cute.arch.block_idx()
        return Int32(batch), Int32(head), self.index, Boolean(self.first)


class VariableLength(Scheduler):
    """A single tile, found from the cumulative lengths. Surplus blocks get none."""

    @staticmethod
    def launch_grid(grid: TileGrid) -> tuple[int, int, int]:
        # The host knows only the total length, so it allows each sequence a partial tile.
        most = (sum(grid.lengths) + len(grid.lengths) * (TILE - 1)) // TILE
        return max(1, most * grid.heads), 1, 1

    def current(self) -> Work:
        batch, head, query_block = _locate(
            self.index, self.starts, self.batches, self.heads, self.mutant
        )
        return batch, head, query_block, Boolean(self.first) & (batch < self.batches)


@cute.jit
def _locate(
    index: Int32, starts: cute.Tensor, batches: Int32, heads: Int32, mutant: Constexpr
) -> tuple[Int32, ...]:
    batch, head, query_block = batches, Int32(0), Int32(0)
    rest = index
    for candidate in cutlass.range(batches):
        query_blocks = (starts[candidate + 1] - starts[candidate] + TILE - 1) // TILE
        if const_expr(mutant == "partial_tile_dropped"):
            query_blocks = (starts[candidate + 1] - starts[candidate]) // TILE
        if const_expr(mutant == "empty_sequence_gets_a_tile"):
            query_blocks = cutlass.max(query_blocks, 1)
        if (rest >= 0) & (rest < query_blocks * heads):
            batch, head, query_block = Int32(candidate), rest // query_blocks, rest % query_blocks
        rest -= query_blocks * heads
    return batch, head, query_block


class StaticPersistent(Scheduler):
    """Tiles `block, block + grid, ...`."""

    @staticmethod
    def launch_grid(grid: TileGrid) -> tuple[int, int, int]:
        return grid.blocks, 1, 1

    def current(self) -> Work:
        per_head = cutlass.max(self.query_blocks, 1)
        row = self.index // per_head
        tiles = self.batches * self.heads * self.query_blocks
        valid = self.index <= tiles if self.mutant == "one_tile_too_many" else self.index < tiles
        batch, head = row // self.heads, row % self.heads
        if self.mutant == "batch_and_head_exchanged":
            batch, head = head, batch
        return batch, head, self.index % per_head, valid

    def advance(self) -> None:
        stride = WAVE if self.mutant == "stride_of_a_full_wave" else cute.arch.grid_dim()[0]
        self.index += Int32(stride)


class NonPersistent(StaticPersistent):
    """The static scheduler's other mode: a block for each tile, ended by the first-tile flag."""

    @staticmethod
    def launch_grid(grid: TileGrid) -> tuple[int, int, int]:
        batches, heads, query_blocks = grid.shape
        return max(1, batches * heads * query_blocks), 1, 1

    def current(self) -> Work:
        batch, head, query_block, valid = super().current()
        return batch, head, query_block, valid & Boolean(self.first)

    def advance(self) -> None:
        self.first = False


SCHEDULERS: dict[str, type[Scheduler]] = {
    "single": SingleTile,
    "varlen": VariableLength,
    "persistent": StaticPersistent,
    "nonpersistent": NonPersistent,
}
