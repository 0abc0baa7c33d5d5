"""Reported bugs, each in the shape in which it was reproduced. All take `x`, `out` and `n`."""

from typing import Any

import cutlass
import cutlass.cute as cute
import cutlass.utils
from cutlass import BFloat16, Boolean, Float8E4M3FN, Float16, Float32, Int32, Uint8

from kernelgate.suites.language.cute_probes.barriers import completes, new_barrier
from kernelgate.suites.language.cute_probes.bulk import GAVE_UP
from kernelgate.suites.language.cute_probes.launching import Kernel, array, compile_kernel

SIZE = 64


def build(body: Any, threads: int) -> Kernel:
    def prepare(x: cute.Pointer, out: cute.Pointer, n: Int32) -> tuple[Any, ...]:
        return array(x, SIZE), array(out, SIZE), n

    return compile_kernel(body, "float32", "float32", int, threads=threads, prepare=prepare)


@cute.jit
def predicated_store(x: cute.Tensor, out: cute.Tensor, n: Int32) -> None:
    """Each block stores a row of 16 sevens, with a predicate for each 8 and an atom for each 4."""
    wide = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), Float16, num_bits_per_copy=128)
    tiled = cute.make_tiled_copy_tv(wide, cute.make_layout((1, 1)), cute.make_layout((1, 8)))
    row = cute.local_tile(array(out.iterator, 2, 16), (1, 16), (cute.arch.block_idx()[0], 0))
    target = tiled.get_slice(0).partition_D(row)
    registers = cute.make_rmem_tensor(target.shape, Float32)
    keep = cute.make_rmem_tensor(cute.make_layout((1, 1, 2), stride=(2, 0, 1)), Boolean)
    for group in cutlass.range_constexpr(2):
        keep[0, 0, group] = 8 * group < n
    registers.fill(7.0)
    atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), Float32, num_bits_per_copy=128)
    cute.copy(atom, registers, target, pred=keep)


@cute.jit
def bulk_copy_under_election(x: cute.Tensor, out: cute.Tensor, n: Int32) -> None:
    """The elected lane of a warp loads 32 floats, and each lane waits for one of them."""
    lane, warp = cute.arch.thread_idx()[0], cute.arch.make_warp_uniform(cute.arch.warp_idx())
    memory = cutlass.utils.SmemAllocator()
    buffer = memory.allocate_tensor(Float32, cute.make_layout(32), 128)
    barrier = new_barrier(memory)
    atom = cute.make_copy_atom(cute.nvgpu.cpasync.CopyBulkG2SOp(), Float32, num_bits_per_copy=1024)
    if warp == 0:
        with cute.arch.elect_one():
            cute.arch.mbarrier_arrive_and_expect_tx(barrier, 128)
            cute.copy(atom, array(x.iterator, 32), buffer, mbar_ptr=barrier)
    if warp == 0:
        if completes(barrier, 0):
            out[lane] = buffer[lane]
        else:
            out[lane] = Float32(GAVE_UP)


@cute.jit
def narrow_fp8_convert(x: cute.Tensor, out: cute.Tensor, n: Int32) -> None:
    """Converts two floats to e4m3 as one vector, and gives their codes."""
    wide, narrow = cute.make_rmem_tensor(2, Float32), cute.make_rmem_tensor(2, Float8E4M3FN)
    for i in cutlass.range_constexpr(2):
        wide[i] = x[i]
    narrow.store(wide.load().to(Float8E4M3FN))
    codes = cute.recast_tensor(narrow, Uint8)
    for i in cutlass.range_constexpr(2):
        out[i] = codes[i].to(Int32).to(Float32)


@cute.jit
def indexed_vector_spill(x: cute.Tensor, out: cute.Tensor, n: Int32) -> None:
    """Adds up a vector of three by the index of an unrolled loop."""
    halves = array(cute.recast_ptr(x.iterator, dtype=BFloat16), 2 * SIZE)
    registers = cute.make_rmem_tensor(((1, 3),), BFloat16)
    for i in cutlass.range_constexpr(3):
        registers[i] = halves[2 * i + 1]  # The top half of a small whole float is its bfloat16.
    vector = registers[None].load().to(Float32)
    total = Float32(0.0)
    for i in cutlass.range(3, unroll_full=True):
        total += vector[i]
    out[0] = total
