"""How a block walks along one axis of a matrix, a tile at a time."""

import inspect
from dataclasses import dataclass
from typing import Any

import tilelang.language as T

from kernelgate.fixtures.tilelang_targets import compile_kernel
from kernelgate.suites.reduce_tails.grid import TILE, Form
from kernelgate.suites.reduce_tails.operations import SPOILER
from kernelgate.testing import Target


@dataclass(frozen=True)
class Tiling:
    """A block owns some lanes (rows, or columns) and takes steps along the reduced axis."""

    form: Form
    target: Target
    mutant: str | None
    shape: tuple[Any, Any]

    @classmethod
    def of(cls, form: Form, target: Target, mutant: str | None) -> "Tiling":
        if form.static:
            return cls(form, target, mutant, (form.static.rows, form.static.cols))
        return cls(form, target, mutant, (T.dynamic("rows"), T.dynamic("cols")))

    @property
    def lanes(self) -> Any:
        return self.shape[1 - self.form.axis]

    @property
    def block_lanes(self) -> int:
        return TILE[1 - self.form.axis]

    @property
    def steps(self) -> Any:
        steps = T.ceildiv(self.shape[self.form.axis], TILE[self.form.axis])
        return steps - 1 if self.mutant == "skip_last_block" else steps

    def lane(self, i: Any, j: Any) -> Any:
        return i if self.form.axis else j

    def at(self, block: Any, step: Any, i: Any = 0, j: Any = 0) -> tuple[Any, Any]:
        """Where a tile's element lies in the matrix."""
        down, across = (block, step) if self.form.axis else (step, block)
        return down * TILE[0] + i, across * TILE[1] + j

    def inside(self, row: Any, col: Any) -> Any:
        return T.And(row < self.shape[0], col < self.shape[1])

    def counts(self, step: Any, i: Any, j: Any) -> Any:
        """The mask: whether a tile's element is before the end of the reduced axis."""
        axis = self.form.axis
        excess = {"tail_one_short": -1, "tail_one_long": 1}.get(self.mutant or "", 0)
        return step * TILE[axis] + (i, j)[axis] < self.shape[axis] + excess

    def grid(self) -> Any:
        blocks = T.ceildiv(self.lanes, self.block_lanes)
        if self.target.arch != "cpu":
            return T.Kernel(blocks, threads=128)
        # Later versions tell a CPU kernel by its target.
        flagged = "is_cpu" in inspect.signature(T.Kernel).parameters
        return T.Kernel(blocks, is_cpu=True) if flagged else T.Kernel(blocks)

    def each(self, *extents: int) -> Any:
        """On the CPU a tile is a local buffer, which a parallel loop must not index."""
        return (T.grid if self.target.arch == "cpu" else T.Parallel)(*extents)

    def registers(self, shape: tuple[int, ...], dtype: str) -> Any:
        return (T.alloc_local if self.target.arch == "cpu" else T.alloc_fragment)(shape, dtype)

    def staging(self) -> Any:
        """Where `load` puts a tile."""
        if self.form.guards == "manual" and self.target.arch != "cpu":
            return T.alloc_shared(TILE, self.form.dtype)
        return self.registers(TILE, self.form.dtype)

    def compile(self, prim_func: Any) -> Any:
        # With TileLang's guards on, a fault in the kernel's own would be covered up.
        configs = {"tl.disable_safe_memory_legalize": self.form.guards == "manual"}
        return compile_kernel(prim_func, self.target, pass_configs=configs)


@T.macro
def load(tiling: Tiling, x: Any, staged: Any, block: Any, step: Any) -> None:
    """TileLang's own guards pad with zeros; the kernel's pad with what would spoil the result."""
    if tiling.form.guards == "auto":
        top, left = tiling.at(block, step)
        T.copy(x[top : top + TILE[0], left : left + TILE[1]], staged)
    else:
        for i, j in tiling.each(*TILE):
            row, col = tiling.at(block, step, i, j)
            if tiling.inside(row, col - 1 if tiling.mutant == "read_past_end" else col):
                staged[i, j] = x[row, col]
            elif tiling.mutant != "read_unwritten_shared":
                staged[i, j] = T.cast(SPOILER[tiling.form.op], tiling.form.dtype)
