"""A kernel that counts its visits to each tile."""

from dataclasses import dataclass
from functools import partial

import cutlass.cute as cute
from cutlass import Int32

from kernelgate.suites.schedulers.launching import Kernel, array, compile_kernel
from kernelgate.suites.schedulers.schedulers import SCHEDULERS
from kernelgate.suites.schedulers.walk import slot, walk


def count_visits(scheduler: str, carrier: str, mutant: str | None = None) -> Kernel:
    """Takes visits, marks, starts, then the grid's shape and the launch grid."""
    return compile_kernel(_CountVisits(scheduler, carrier, mutant), arrays=3, integers=6)


@dataclass(frozen=True)
class _CountVisits:
    scheduler: str
    carrier: str
    mutant: str | None

    @cute.jit
    def __call__(
        self,
        visits: cute.Pointer,
        marks: cute.Pointer,
        starts: cute.Pointer,
        batches: Int32,
        heads: Int32,
        query_blocks: Int32,
        x: Int32,
        y: Int32,
        z: Int32,
    ) -> None:
        kernel = self.kernel(
            visits, marks, array(starts, batches + 1), (batches, heads, query_blocks)
        )
        kernel.launch(grid=(x, y, z), block=(1, 1, 1))

    @cute.kernel
    def kernel(
        self,
        visits: cute.Pointer,
        marks: cute.Pointer,
        starts: cute.Tensor,
        shape: tuple[Int32, ...],
    ) -> None:
        scheduler = SCHEDULERS[self.scheduler].create(shape, starts, self.mutant)
        cute.arch.atomic_add(marks, walk(scheduler, self.carrier, partial(count, visits, shape)))


def count(
    visits: cute.Pointer,
    shape: tuple[Int32, ...],
    batch: Int32,
    head: Int32,
    query_block: Int32,
    number: Int32,
) -> None:
    """Atomic, so that two blocks which take the same tile count 2."""
    cute.arch.atomic_add(visits + slot(shape, batch, head, query_block), Int32(1))
