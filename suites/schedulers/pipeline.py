"""A warp-specialised pipeline: one warp loads each tile's rows, and two others add them up.

Each warp walks the tiles with a scheduler of its own. They meet only at the mbarriers, so any
difference between their sequences gives a wrong sum or a deadlock.
"""

from dataclasses import dataclass
from functools import partial

import cutlass
import cutlass.cute as cute
import cutlass.utils
from cutlass import Int32, Int64

from kernelgate.suites.schedulers.barriers import wait
from kernelgate.suites.schedulers.launching import Kernel, array, compile_kernel
from kernelgate.suites.schedulers.schedulers import SCHEDULERS
from kernelgate.suites.schedulers.walk import slot, walk

LANES = 32
CONSUMERS = 2
#: Rows a tile. It is prime to every stage count, so each tile starts at another stage.
STEPS = 5


def sum_rows(scheduler: str, carrier: str, stages: int, mutant: str | None = None) -> Kernel:
    """Takes sums, rows, starts, then the grid's shape and the launch grid.

    sums[tile, consumer, lane] += (step + 1) * rows[tile, step, 31 - lane], over all steps.
    """
    return compile_kernel(_SumRows(scheduler, carrier, stages, mutant), arrays=3, integers=6)


@dataclass(frozen=True)
class _Ring:
    """The stages in shared memory. Item `n` goes through stage `n % stages`."""

    stages: int
    full: cute.Pointer
    empty: cute.Pointer
    rows: cute.Tensor


@dataclass(frozen=True)
class _SumRows:
    scheduler: str
    carrier: str
    stages: int
    mutant: str | None

    @cute.jit
    def __call__(
        self,
        sums: cute.Pointer,
        rows: cute.Pointer,
        starts: cute.Pointer,
        batches: Int32,
        heads: Int32,
        query_blocks: Int32,
        x: Int32,
        y: Int32,
        z: Int32,
    ) -> None:
        kernel = self.kernel(sums, rows, array(starts, batches + 1), (batches, heads, query_blocks))
        kernel.launch(grid=(x, y, z), block=(LANES * (1 + CONSUMERS), 1, 1))

    @cute.kernel
    def kernel(
        self, sums: cute.Pointer, rows: cute.Pointer, starts: cute.Tensor, shape: tuple[Int32, ...]
    ) -> None:
        memory = cutlass.utils.SmemAllocator()
        ring = _Ring(
            self.stages,
            full=memory.allocate_array(Int64, self.stages),
            empty=memory.allocate_array(Int64, self.stages),
            rows=memory.allocate_tensor(Int32, cute.make_layout((LANES, self.stages))),
        )
        thread = cute.arch.thread_idx()[0]
        if thread < self.stages:
            cute.arch.mbarrier_init(ring.full + thread, LANES)
            cute.arch.mbarrier_init(ring.empty + thread, LANES * CONSUMERS)
        cute.arch.mbarrier_init_fence()
        cute.arch.sync_threads()

        create = partial(SCHEDULERS[self.scheduler].create, shape, starts, self.mutant)
        # Only the consumers vary their carrier, so a lost flag leaves them waiting alone.
        if thread < LANES:
            walk(create(), "while", partial(_produce, ring, rows, shape))
        else:
            walk(create(), self.carrier, partial(_consume, ring, sums, shape))


@cute.jit
def _produce(
    ring: _Ring,
    rows: cute.Pointer,
    shape: tuple[Int32, ...],
    batch: Int32,
    head: Int32,
    query_block: Int32,
    number: Int32,
) -> None:
    lane = cute.arch.lane_idx()
    tile = array(rows + slot(shape, batch, head, query_block) * (STEPS * LANES), STEPS * LANES)
    buffers = ring.rows
    for step in cutlass.range(STEPS):
        item = number * STEPS + step
        stage = item % ring.stages
        # On a new barrier the wait for parity 1 passes at once: every stage starts empty.
        wait(ring.empty + stage, (item // ring.stages + 1) % 2)
        buffers[lane, stage] = tile[step * LANES + lane]
        cute.arch.mbarrier_arrive(ring.full + stage)


@cute.jit
def _consume(
    ring: _Ring,
    sums: cute.Pointer,
    shape: tuple[Int32, ...],
    batch: Int32,
    head: Int32,
    query_block: Int32,
    number: Int32,
) -> None:
    lane = cute.arch.lane_idx()
    total = Int32(0)
    for step in cutlass.range(STEPS):
        item = number * STEPS + step
        stage = item % ring.stages
        wait(ring.full + stage, item // ring.stages % 2)
        total += (step + 1) * ring.rows[LANES - 1 - lane, stage]
        cute.arch.mbarrier_arrive(ring.empty + stage)
    tile = slot(shape, batch, head, query_block) * (CONSUMERS * LANES)
    cute.arch.atomic_add(sums + tile + (cute.arch.thread_idx()[0] - LANES), total)
