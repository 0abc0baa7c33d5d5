"""Tensor copies: each tile of a ragged matrix is loaded, shown whole, and stored or added back."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import cutlass.cute as cute
import cutlass.utils
import torch
from cutlass import Constexpr, Int32, const_expr
from cutlass.cute.nvgpu import cpasync, warpgroup
from torch import Tensor

from kernelgate.suites.language.cute_probes.barriers import completes, new_barrier
from kernelgate.suites.language.cute_probes.launching import TYPES, Kernel, array, compile_kernel
from kernelgate.suites.language.cute_probes.values import name_of
from kernelgate.testing import Gpu, assert_exact

TILE = (16, 128)
THREADS = 64


@dataclass(frozen=True)
class Tma:
    #: `INTER` for none, `SW32`, `SW64` or `SW128`.
    swizzle: str
    #: `copy` or `add`.
    store: str
    #: Blocks that each load a share of the tile for all of them.
    cluster: int


def check_tma(gpu: Gpu, values: Tensor, tma: Tma) -> None:
    """A row of `values` is a multiple of 16 bytes."""
    kernel = gpu.build(_build, name_of(values), tma)
    rows, cols = values.shape
    down, across = -(-rows // TILE[0]), -(-cols // TILE[1])
    seen = gpu.output(down, across, tma.cluster, *TILE, dtype=values.dtype)
    out = gpu.inout(torch.ones_like(values))
    gpu.launch(kernel, gpu.input(values), out, seen, rows, cols, blocks=seen.shape[:3].numel())
    padded = torch.zeros(down * TILE[0], across * TILE[1])
    padded[:rows, :cols] = values
    tiles = padded.view(down, TILE[0], across, 1, TILE[1]).permute(0, 2, 3, 1, 4)
    assert_exact(seen, tiles.expand(seen.shape), "loaded")
    assert_exact(out, values + 1 if tma.store == "add" else values, "stored", tile=TILE)


def _build(dtype: str, tma: Tma) -> Kernel:
    kinds = (dtype, dtype, dtype, int, int)
    constants = {"dtype": TYPES[dtype], "tma": tma}
    prepare = partial(_describe, **constants)
    return compile_kernel(
        _round_trip, *kinds, threads=THREADS, cluster=tma.cluster, prepare=prepare, **constants
    )


def _layout(dtype: Any, tma: Tma) -> cute.ComposedLayout:
    kind = getattr(warpgroup.SmemLayoutAtomKind, f"K_{tma.swizzle}")
    return cute.tile_to_shape(warpgroup.make_smem_layout_atom(kind, dtype), TILE, (0, 1))


def _describe(
    x: Any, out: Any, seen: Any, rows: Int32, cols: Int32, dtype: Any, tma: Tma
) -> tuple[Any, ...]:
    pitch = cute.assume(cols, divby=128 // dtype.width)
    matrix, layout = cute.make_layout((rows, cols), stride=(pitch, 1)), _layout(dtype, tma)
    loads = cpasync.CopyBulkTensorTileG2SOp, cpasync.CopyBulkTensorTileG2SMulticastOp
    stores = cpasync.CopyBulkTensorTileS2GOp, cpasync.CopyReduceBulkTensorTileS2GOp
    load, source = cpasync.make_tiled_tma_atom(
        loads[tma.cluster > 1](), cute.make_tensor(x, matrix), layout, TILE, tma.cluster
    )
    store, target = cpasync.make_tiled_tma_atom(
        stores[tma.store == "add"](), cute.make_tensor(out, matrix), layout, TILE
    )
    return load, source, store, target, seen, cute.ceil_div(cols, TILE[1])


def _parts(atom: Any, rank: Any, cluster: int, shared: Any, matrix: Any, place: Any) -> Any:
    tiles = (cute.group_modes(t, 0, 2) for t in (shared, cute.local_tile(matrix, TILE, place)))
    return cpasync.tma_partition(atom, rank, cute.make_layout(cluster), *tiles)


@cute.jit
def _round_trip(
    load: cute.CopyAtom,
    source: cute.Tensor,
    store: cute.CopyAtom,
    target: cute.Tensor,
    seen: cute.Pointer,
    across: Int32,
    dtype: Constexpr,
    tma: Constexpr,
) -> None:
    memory, layout = cutlass.utils.SmemAllocator(), _layout(dtype, tma)
    shared = memory.allocate_tensor(dtype, layout.outer, 1024, swizzle=layout.inner)
    barrier, size = new_barrier(memory), TILE[0] * TILE[1]
    block, warp = cute.arch.block_idx()[0], cute.arch.make_warp_uniform(cute.arch.warp_idx())
    number, rank = block // tma.cluster, block % tma.cluster
    place = number // across, number % across
    peers = {}
    if const_expr(tma.cluster > 1):
        peers = {"mcast_mask": cutlass.Int16(2**tma.cluster - 1)}
        _meet_cluster()
    if warp == 0:
        with cute.arch.elect_one():
            cute.arch.mbarrier_arrive_and_expect_tx(barrier, size * dtype.width // 8)
        into, out_of = _parts(load, rank, tma.cluster, shared, source, place)
        cute.copy(load, out_of, into, tma_bar_ptr=barrier, **peers)
    shown = array(seen + block * size, *TILE)
    if completes(barrier, 0):
        for i in range(cute.arch.thread_idx()[0], size, THREADS):
            shown[i] = shared[i]
    if warp == 0 and rank == 0:
        cute.copy(store, *_parts(store, 0, 1, shared, target, place))
        cute.arch.cp_async_bulk_commit_group()
        cute.arch.cp_async_bulk_wait_group(0)
    if const_expr(tma.cluster > 1):
        _meet_cluster()


def _meet_cluster() -> None:
    cute.arch.cluster_arrive()
    cute.arch.cluster_wait()
