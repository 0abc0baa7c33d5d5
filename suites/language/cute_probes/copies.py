"""A predicated tiled copy from one memory space to another, over the tiles of a ragged matrix."""

from dataclasses import dataclass
from typing import Any

import cutlass
import cutlass.cute as cute
import cutlass.utils
import torch
from cutlass import Boolean, Constexpr, Int8, Int32, const_expr
from cutlass.cute.nvgpu import cpasync
from torch import Tensor

from kernelgate.suites.language.cute_probes.launching import TYPES, Kernel, array, compile_kernel
from kernelgate.suites.language.cute_probes.values import name_of
from kernelgate.testing import Gpu, assert_exact

#: What the destination holds before the copy.
UNTOUCHED = -99
#: Threads side by side in a tile. Each makes two steps down and two across.
ACROSS = 4
BLOCKS = 2


@dataclass(frozen=True)
class Copy:
    #: Two of `global`, `shared` and `registers` around a `>`, or `async` for `cp.async`.
    route: str
    #: Of one instruction.
    bits: int
    #: Instructions in a thread's run of neighbouring elements.
    run: int
    threads: int
    #: Where the valid width comes from: `dynamic`, `static`, or `none` for a copy of whole rows.
    limit: str
    #: One predicate for a whole run, as when the partition was made for a narrower type.
    coarse: bool = False

    @property
    def spaces(self) -> list[str]:
        return ["global", "shared"] if self.route == "async" else self.route.split(">")

    def elements(self, type_bits: int) -> int:
        return self.bits // type_bits

    def tile(self, type_bits: int) -> tuple[int, int]:
        return 2 * self.threads // ACROSS, 2 * ACROSS * self.run * self.elements(type_bits)


def check_copy(gpu: Gpu, values: Tensor, copy: Copy, cols: int, mutant: str | None = None) -> None:
    """`values` is one tile wide, and of any height. Its first `cols` columns are copied."""
    static = cols if copy.limit == "static" else None
    kernel = gpu.build(_build, name_of(values), copy, static, mutant)
    out = gpu.inout(torch.full_like(values, UNTOUCHED))
    gpu.launch(kernel, gpu.input(values), out, len(values), cols, blocks=BLOCKS)
    want = values.clone()
    want[:, cols:] = 0 if copy.route == "async" else UNTOUCHED
    assert_exact(out, want, tile=copy.tile(8 * values.element_size()))


def _build(dtype: str, copy: Copy, static: int | None, mutant: str | None) -> Kernel:
    constants = {"dtype": TYPES[dtype], "copy": copy, "static": static, "mutant": mutant}
    return compile_kernel(_copy, dtype, dtype, int, int, threads=copy.threads, **constants)


def _atom(copy: Copy, dtype: Any, bits: int) -> cute.CopyAtom:
    op = cpasync.CopyG2SOp() if copy.route == "async" else cute.nvgpu.CopyUniversalOp()
    return cute.make_copy_atom(op, dtype, num_bits_per_copy=bits)


@cute.jit
def _copy(
    x: cute.Pointer,
    out: cute.Pointer,
    rows: Int32,
    cols: Int32,
    dtype: Constexpr,
    copy: Constexpr,
    static: Constexpr,
    mutant: Constexpr,
) -> None:
    tile, elements = copy.tile(dtype.width), copy.elements(dtype.width)
    threads = cute.make_ordered_layout((copy.threads // ACROSS, ACROSS), (1, 0))
    flags = 1 if const_expr(copy.coarse) else copy.run
    atom, values = _atom(copy, dtype, copy.bits), cute.make_layout((1, copy.run * elements))
    if const_expr(copy.coarse):
        tiled = cute.make_tiled_copy_tv(_atom(copy, Int8, 8 * cute.size(values)), threads, values)
    else:
        atom = tiled = cute.make_tiled_copy_tv(atom, threads, values)
    mine = tiled.get_slice(cute.arch.thread_idx()[0])
    memory, layout = cutlass.utils.SmemAllocator(), cute.make_ordered_layout(tile, (1, 0))
    shared = [mine.partition_S(memory.allocate_tensor(dtype, layout, 16)) for _ in range(2)]
    places = mine.partition_S(cute.make_identity_tensor(tile))
    limit = cols if const_expr(static is None) else static
    first, step = cute.arch.block_idx()[0], cute.arch.grid_dim()[0]
    if const_expr(mutant == "one_wave_only"):
        step = rows
    for number in range(first, cute.ceil_div(rows, tile[0]), step):
        left = rows - number * tile[0]
        given = mine.partition_S(cute.local_tile(array(x, rows, tile[1]), tile, (number, 0)))
        result = mine.partition_D(cute.local_tile(array(out, rows, tile[1]), tile, (number, 0)))
        source = _staged(given, copy.spaces[0], shared[0], places, left)
        target = _staged(result, copy.spaces[1], shared[1], places, left)
        # As FlashAttention lays it out: the first mode has a stride even where its size is 1.
        keep = cute.make_rmem_tensor(cute.make_layout((flags, 2), stride=(2, 1)), Boolean)
        for run in cutlass.range_constexpr(flags):
            for across in cutlass.range_constexpr(2):
                col = places[run * elements, 0, across][1]
                keep[run, across] = col <= limit if mutant == "limit_inclusive" else col < limit
        predicate = {} if const_expr(copy.limit == "none") else {"pred": keep}
        for down in cutlass.range_constexpr(2):
            if places[0, down, 0][0] < left:
                cute.copy(atom, source[None, down, None], target[None, down, None], **predicate)
        if const_expr(copy.route == "async"):
            cute.arch.cp_async_commit_group()
            cute.arch.cp_async_wait_group(0)
        if const_expr(copy.spaces[1] != "global"):
            _one_by_one(target, result, places, left)


def _staged(part: Any, space: str, shared: Any, places: Any, rows: Int32) -> cute.Tensor:
    """A thread's part of a tile, in that space."""
    if space == "global":
        return part
    staged = shared if space == "shared" else cute.make_rmem_tensor(part.shape, part.element_type)
    _one_by_one(part, staged, places, rows)
    return staged


@cute.jit
def _one_by_one(source: Any, target: Any, places: Any, rows: Int32) -> None:
    for i in cutlass.range(cute.size(source), unroll_full=True):
        if places[i][0] < rows:
            target[i] = source[i]
