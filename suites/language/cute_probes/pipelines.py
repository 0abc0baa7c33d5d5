"""Rows go through a ring of stages in shared memory, by each of the DSL's ways to pipeline.

Blocks take tiles in waves, and each tile has a number of rows of its own, so the ring is in
another state at the start of each. A tile's result is its rows, mirrored and weighted by position.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import cutlass
import cutlass.cute as cute
import cutlass.utils
import torch
from cutlass import Float32, Int32, Int64, pipeline
from cutlass.cute.nvgpu import cpasync
from torch import Tensor

from kernelgate.suites.language.cute_probes.launching import Kernel, array, compile_kernel
from kernelgate.testing import Gpu, assert_exact

#: Floats in a row, and threads that consume it.
WIDTH = 64
BLOCKS = 2


@dataclass(frozen=True)
class Ring:
    #: What fills a stage: `threads`, `cp_async` or `tma`.
    load: str
    #: Who keeps the stages apart. Producer warps and consumer warps do so through pipeline
    #: `states`, the `participants` that wrap them, or `named` barriers. The same warps load ahead
    #: and consume with `groups` of `cp.async`, or in a loop that the compiler has to `prefetch`.
    order: str
    stages: int

    @property
    def threads(self) -> int:
        if self.order in ("groups", "prefetch"):
            return WIDTH
        return WIDTH + (32 if self.load == "tma" else WIDTH)


def check_ring(
    gpu: Gpu, rows: Tensor, trips: list[int], ring: Ring, mutant: str | None = None
) -> None:
    kernel = gpu.build(_build, ring, mutant)
    starts = gpu.input(torch.tensor([0, *trips]).cumsum(0).int())
    out = gpu.output(len(trips), WIDTH)
    gpu.launch(kernel, gpu.input(rows), starts, out, len(rows), len(trips), blocks=BLOCKS)
    tiles = torch.split(rows.double().flip(1), trips)
    want = [torch.arange(1.0, len(tile) + 1).double() @ tile for tile in tiles]
    assert_exact(out, torch.stack(want), "sums")


def _build(ring: Ring, mutant: str | None) -> Kernel:
    kinds = ("float32", "int32", "float32", int, int)
    prepare = partial(_describe, ring)
    return compile_kernel(
        _run, *kinds, threads=ring.threads, prepare=prepare, ring=ring, mutant=mutant
    )


def _describe(ring: Ring, x: Any, starts: Any, out: Any, rows: Int32, tiles: Int32) -> Any:
    atom, source = None, cute.make_tensor(x, cute.make_layout((WIDTH, rows)))
    if ring.load == "tma":
        op, row = cpasync.CopyBulkTensorTileG2SOp(), cute.make_layout((WIDTH, 1))
        atom, source = cpasync.make_tiled_tma_atom(op, source, row, row.shape)
    return atom, source, array(starts, tiles + 1), array(out, tiles, WIDTH)


class _Stages:
    """The buffers, and how a row gets into one and out of it."""

    def __init__(self, ring: Ring, atom: Any, source: cute.Tensor, memory: Any) -> None:
        self.ring, self.atom = ring, atom
        self.rows = cute.group_modes(cute.local_tile(source, (WIDTH, 1), (0, None)), 0, 2)
        self.buffers = memory.allocate_tensor(Float32, cute.make_layout((WIDTH, ring.stages)), 128)
        self.lane = cute.arch.thread_idx()[0] % WIDTH

    def fill(self, stage: Int32, row: Int32, barrier: Any = None) -> None:
        if self.ring.load == "tma":
            whole = cute.make_layout(1)
            into, out_of = cpasync.tma_partition(self.atom, 0, whole, self.buffers, self.rows)
            cute.copy(self.atom, out_of[None, row], into[None, stage], tma_bar_ptr=barrier)
        elif self.ring.load == "cp_async":
            atom = cute.make_copy_atom(cpasync.CopyG2SOp(), Float32, num_bits_per_copy=32)
            out_of = array(self.rows[None, row].iterator + self.lane, 1)
            cute.copy(atom, out_of, array(self.buffers[None, stage].iterator + self.lane, 1))
        else:
            self.buffers[self.lane, stage] = self.rows[self.lane, row]

    def read(self, stage: Int32) -> Float32:
        value = self.buffers[WIDTH - 1 - self.lane, stage]
        cute.arch.sync_warp()  # One lane may release the stage for its whole warp.
        return value


def _barriers(ring: Ring, memory: Any) -> Any:
    def group(size: int) -> Any:
        return pipeline.CooperativeGroup(pipeline.Agent.Thread, size)

    storage = memory.allocate_array(Int64, 2 * ring.stages)
    create = {"num_stages": ring.stages, "barrier_storage": storage}
    if ring.load == "tma":
        groups = {"producer_group": group(1), "consumer_group": group(WIDTH // 32)}
        return pipeline.PipelineTmaAsync.create(tx_count=4 * WIDTH, **groups, **create)
    kind = pipeline.PipelineCpAsync if ring.load == "cp_async" else pipeline.PipelineAsync
    return kind.create(producer_group=group(WIDTH), consumer_group=group(WIDTH), **create)


def _run(atom: Any, source: Any, starts: Any, out: Any, ring: Ring, mutant: str | None) -> None:
    memory = cutlass.utils.SmemAllocator()
    stages = _Stages(ring, atom, source, memory)
    if ring.order == "groups":
        _with_groups(ring, stages.fill, stages.read, starts, out, mutant)
    elif ring.order == "named":
        _with_named_barriers(ring, stages.fill, stages.read, starts, out)
    else:
        walk = {"states": _with_states, "participants": _with_participants, "prefetch": _prefetched}
        walk[ring.order](ring, stages.fill, stages.read, starts, out, _barriers(ring, memory))


def _waves(out: cute.Tensor) -> tuple[Int32, Int32, Int32]:
    return cute.arch.block_idx()[0], out.shape[0], cute.arch.grid_dim()[0]


def _is_producer() -> Any:
    return cute.arch.make_warp_uniform(cute.arch.warp_idx()) >= WIDTH // 32


@cute.jit
def _with_groups(ring: Any, fill: Any, read: Any, starts: Any, out: Any, mutant: Any) -> None:
    first, tiles, step = _waves(out)
    stages, ahead = ring.stages, ring.stages - 1
    for tile in range(first, tiles, step):
        start, trips, total = starts[tile], starts[tile + 1] - starts[tile], Float32(0)
        for k in cutlass.range_constexpr(ahead):
            if k < trips:
                fill(k, start + k)
            cute.arch.cp_async_commit_group()
        for trip in range(trips):
            cute.arch.cp_async_wait_group(ahead - 1)
            cute.arch.sync_threads()
            if trip + ahead < trips - (1 if mutant == "last_row_not_loaded" else 0):
                fill((trip + ahead) % stages, start + trip + ahead)
            cute.arch.cp_async_commit_group()
            total += (trip + 1) * read(trip % stages)
        cute.arch.sync_threads()
        out[tile, cute.arch.thread_idx()[0]] = total


@cute.jit
def _with_named_barriers(ring: Any, fill: Any, read: Any, starts: Any, out: Any) -> None:
    """Stage `s` is full at barrier `1 + s`, and empty at barrier `1 + stages + s`."""
    first, tiles, step = _waves(out)
    stages, threads, item = ring.stages, ring.threads, Int32(0)
    if _is_producer():
        for tile in range(first, tiles, step):
            for row in range(starts[tile], starts[tile + 1]):
                cute.arch.barrier(barrier_id=1 + stages + item % stages, number_of_threads=threads)
                fill(item % stages, row)
                cute.arch.barrier_arrive(barrier_id=1 + item % stages, number_of_threads=threads)
                item += 1
        for stage in cutlass.range_constexpr(stages):
            pipeline.NamedBarrier(1 + stages + stage, threads).arrive_and_wait()
    else:
        for stage in cutlass.range_constexpr(stages):
            pipeline.NamedBarrier(1 + stages + stage, threads).arrive()
        for tile in range(first, tiles, step):
            total = Float32(0)
            for trip in range(starts[tile + 1] - starts[tile]):
                full = 1 + item % stages
                cute.arch.barrier(barrier_id=full, number_of_threads=threads)
                total += (trip + 1) * read(item % stages)
                cute.arch.barrier_arrive(barrier_id=full + stages, number_of_threads=threads)
                item += 1
            out[tile, cute.arch.thread_idx()[0]] = total


@cute.jit
def _with_states(ring: Any, fill: Any, read: Any, starts: Any, out: Any, barriers: Any) -> None:
    first, tiles, step = _waves(out)
    if _is_producer():
        state = pipeline.make_pipeline_state(pipeline.PipelineUserType.Producer, ring.stages)
        for tile in range(first, tiles, step):
            for row in range(starts[tile], starts[tile + 1]):
                barriers.producer_acquire(state)
                fill(state.index, row, barriers.producer_get_barrier(state))
                barriers.producer_commit(state)
                state.advance()
        barriers.producer_tail(state)
    else:
        state = pipeline.make_pipeline_state(pipeline.PipelineUserType.Consumer, ring.stages)
        tile = Int32(first)
        while tile < tiles:
            total = Float32(0)
            state.reset_count()
            while state.count < starts[tile + 1] - starts[tile]:
                barriers.consumer_wait(state, barriers.consumer_try_wait(state))
                total += (state.count + 1) * read(state.index)
                barriers.consumer_release(state)
                state.advance()
            out[tile, cute.arch.thread_idx()[0]] = total
            tile += step


@cute.jit
def _with_participants(
    ring: Any, fill: Any, read: Any, starts: Any, out: Any, barriers: Any
) -> None:
    first, tiles, step = _waves(out)
    producer, consumer = barriers.make_participants()
    if _is_producer():
        for tile in range(first, tiles, step):
            for row in cutlass.range(starts[tile], starts[tile + 1], unroll=2):
                empty = producer.acquire_and_advance()
                fill(empty.index, row, empty.barrier)
                empty.commit()
        producer.tail()
    else:
        for tile in range(first, tiles, step):
            total = Float32(0)
            for trip in cutlass.range(starts[tile + 1] - starts[tile], unroll=3):
                full = consumer.wait_and_advance()
                total += (trip + 1) * read(full.index)
                full.release()
            out[tile, cute.arch.thread_idx()[0]] = total


@cute.jit
def _prefetched(ring: Any, fill: Any, read: Any, starts: Any, out: Any, barriers: Any) -> None:
    first, tiles, step = _waves(out)
    producer, consumer = barriers.make_participants()
    warp = cute.arch.make_warp_uniform(cute.arch.warp_idx())
    for tile in range(first, tiles, step):
        start, trips, total = starts[tile], starts[tile + 1] - starts[tile], Float32(0)
        for trip in cutlass.range(trips, prefetch_stages=ring.stages - 1):
            if warp == 0:
                empty = producer.acquire_and_advance()
                fill(empty.index, start + trip, empty.barrier)
            full = consumer.wait_and_advance()
            total += (trip + 1) * read(full.index)
            full.release()
        out[tile, cute.arch.thread_idx()[0]] = total
