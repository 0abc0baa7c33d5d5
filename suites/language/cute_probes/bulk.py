"""Bulk copies of a run of bytes, which one thread of the caller's choosing issues."""

from collections.abc import Callable

import cutlass.cute as cute
import cutlass.utils
import torch
from cutlass import Constexpr, Float32, const_expr
from cutlass.cute.nvgpu import cpasync

from kernelgate.suites.language.cute_probes.barriers import completes, new_barrier
from kernelgate.suites.language.cute_probes.launching import Kernel, array, compile_kernel
from kernelgate.testing import Gpu, assert_exact

#: Both parities of the barrier come round again.
ROUNDS = 4
#: What a thread writes in place of data that it never saw arrive.
GAVE_UP = -2.0


def check_bulk(gpu: Gpu, direction: str, guard: str, size: int, warps: int) -> None:
    """Warp 0 issues each copy of `size` floats, under `elect_one` or a test of its `lane`."""
    kernel = gpu.build(_build, direction, guard, size, warps)
    values = 1.0 + torch.randperm(ROUNDS * size).view(ROUNDS, size)
    out = gpu.output(ROUNDS, size)
    gpu.launch(kernel, gpu.input(values), out)
    assert_exact(out, values)


def _build(direction: str, guard: str, size: int, warps: int) -> Kernel:
    body = {"load": _load, "store": _store}[direction]
    return compile_kernel(body, "float32", "float32", threads=32 * warps, guard=guard, size=size)


@cute.jit
def _by_one_thread(guard: Constexpr, action: Callable[[], None]) -> None:
    if cute.arch.make_warp_uniform(cute.arch.warp_idx()) == 0:
        if const_expr(guard == "elect_one"):
            with cute.arch.elect_one():
                action()
        elif cute.arch.lane_idx() == 0:
            action()


@cute.jit
def _load(x: cute.Pointer, out: cute.Pointer, guard: Constexpr, size: Constexpr) -> None:
    memory = cutlass.utils.SmemAllocator()
    buffer = memory.allocate_tensor(Float32, cute.make_layout(size), 128)
    barrier, result = new_barrier(memory), array(out, ROUNDS, size)
    atom = cute.make_copy_atom(cpasync.CopyBulkG2SOp(), Float32, num_bits_per_copy=32 * size)
    for number in range(ROUNDS):

        def issue(row: cute.Tensor = array(x, ROUNDS, size)[number, None]) -> None:  # noqa: B008
            cute.arch.mbarrier_arrive_and_expect_tx(barrier, 4 * size)
            cute.copy(atom, row, buffer, mbar_ptr=barrier)

        _by_one_thread(guard, issue)
        landed = completes(barrier, number & 1)
        for i in range(cute.arch.thread_idx()[0], size, cute.arch.block_dim()[0]):
            result[number, i] = buffer[i] if landed else Float32(GAVE_UP)
        cute.arch.sync_threads()


@cute.jit
def _store(x: cute.Pointer, out: cute.Pointer, guard: Constexpr, size: Constexpr) -> None:
    buffer = cutlass.utils.SmemAllocator().allocate_tensor(Float32, cute.make_layout(size), 128)
    atom = cute.make_copy_atom(cpasync.CopyBulkS2GOp(), Float32, num_bits_per_copy=32 * size)
    for number in range(ROUNDS):
        for i in range(cute.arch.thread_idx()[0], size, cute.arch.block_dim()[0]):
            buffer[i] = array(x, ROUNDS, size)[number, i]
        cute.arch.fence_view_async_shared()
        cute.arch.sync_threads()

        def issue(row: cute.Tensor = array(out, ROUNDS, size)[number, None]) -> None:  # noqa: B008
            cute.copy(atom, buffer, row)
            cute.arch.cp_async_bulk_commit_group()
            cute.arch.cp_async_bulk_wait_group(0)

        _by_one_thread(guard, issue)
        cute.arch.sync_threads()
