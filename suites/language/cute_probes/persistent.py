"""The DSL's own persistent tile scheduler, counting its visits."""

from typing import Any

import cutlass.cute as cute
import cutlass.utils
import torch
from cutlass import Constexpr, Int32

from kernelgate.suites.language.cute_probes.launching import Kernel, array, compile_kernel
from kernelgate.testing import Gpu, assert_exact

#: Far more than any block has to make, so that a scheduler that never ends is only wrong.
MOST_VISITS = 1000


def check_visits(
    gpu: Gpu, cluster: tuple[int, int], swizzle: int, along_m: bool, shapes: list[tuple[int, ...]]
) -> None:
    """Each shape is the tiles in M, N and L, and then the clusters that share them."""
    kernel = gpu.build(_build, cluster, swizzle, along_m)
    for *tiles, clusters in shapes:
        visits = gpu.inout(torch.zeros(tiles, dtype=torch.int32))
        gpu.launch(kernel, visits, *tiles, blocks=clusters * cluster[0] * cluster[1])
        assert_exact(visits, torch.ones(tiles), f"visits of {tiles} by {clusters} clusters")


def _build(cluster: tuple[int, int], swizzle: int, along_m: bool) -> Kernel:
    def prepare(visits: cute.Pointer, *tiles: Int32) -> tuple[Any, ...]:
        describe = cutlass.utils.PersistentTileSchedulerParams
        return array(visits, *tiles), describe(tiles, (*cluster, 1), swizzle, along_m)

    return compile_kernel(_visit, "int32", int, int, int, threads=1, prepare=prepare, group=cluster)


@cute.jit
def _visit(visits: cute.Tensor, params: Any, group: Constexpr) -> None:
    block, size = Int32(cute.arch.block_idx()[0]), group[0] * group[1]
    place = block % group[0], block // group[0] % group[1], block // size
    grid = Int32(group[0]), Int32(group[1]), cute.arch.grid_dim()[0] // size
    scheduler = cutlass.utils.StaticPersistentTileScheduler.create(params, place, grid)
    work = scheduler.initial_work_tile_info()
    while work.is_valid_tile and scheduler.num_tiles_executed < MOST_VISITS:
        # Clusters and the swizzle round the grid up, and leave the kernel to skip the surplus.
        if work.tile_idx[0] < visits.shape[0] and work.tile_idx[1] < visits.shape[1]:
            cute.arch.atomic_add(visits.iterator + visits.layout(work.tile_idx), Int32(1))
        scheduler.advance_to_next_work()
        work = scheduler.get_current_work()
