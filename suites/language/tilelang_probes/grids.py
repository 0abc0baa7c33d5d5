"""Every tile of a grid is visited once, however the blocks are mapped onto it."""

import tilelang.language as T
import torch

from kernelgate.suites.language.tilelang_probes.probe import Program


def _once(kernel: object, *shape: int) -> Program:
    return Program(
        kernel, lambda visits: {"visits": visits + 1}, lambda: {"visits": torch.zeros(shape)}
    )


def persistent(domain: tuple[int, ...], blocks: int, group: int) -> Program:
    @T.prim_func
    def main(visits: T.Tensor(domain, "int32")) -> None:
        with T.Kernel(blocks, threads=1) as block:
            for tile in T.Persistent(list(domain), blocks, block, group_size=group):
                T.atomic_add(visits[tuple(tile)], 1)

    return _once(main, *domain)


def rasterised(grid: tuple[int, int, int], panel: int, order: str) -> Program:
    @T.prim_func
    def main(visits: T.Tensor(grid, "int32")) -> None:
        with T.Kernel(*grid, threads=1) as (i, j, k):
            T.use_swizzle(panel, order=order)
            T.atomic_add(visits[i, j, k], 1)

    return _once(main, *grid)


def thread_block(threads: tuple[int, int, int]) -> Program:
    @T.prim_func
    def main(visits: T.Tensor((3, *threads), "int32")) -> None:
        with T.Kernel(3, threads=threads) as block:
            i, j, k = T.get_thread_bindings()
            T.atomic_add(visits[block, i, j, k], 1)

    return _once(main, 3, *threads)
