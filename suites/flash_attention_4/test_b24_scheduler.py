"""The scheduler of the original report, as released and provoked."""

import torch

from kernelgate.fixtures.tile_grids import TileGrid
from kernelgate.suites.flash_attention_4.b24 import count_visits
from kernelgate.testing import assert_exact, provoked, same_kernel

pytestmark = same_kernel()

GRID = TileGrid("ragged", (130, 0, 257, 1), heads=3)


def check_visits(gpu, opt_in):
    kernel = gpu.build(count_visits, opt_in=opt_in)
    tiles = GRID.tiles()
    visits = gpu.inout(torch.zeros(tiles.numel() + 1, dtype=torch.int32))
    gpu.launch(kernel, visits, gpu.input(GRID.starts()), *GRID.shape, sum(GRID.lengths))
    assert_exact(visits[:-1].view(GRID.shape), tiles, "visits")
    assert_exact(visits[-1], torch.tensor(0), "visits off the grid")


def test_as_released(gpu):
    check_visits(gpu, opt_in=False)


@provoked("`_dsl_thread_self_in_staged_cf` is forced on; no flash-attn-4 release sets it")
def test_provoked_by_opt_in(gpu):
    check_visits(gpu, opt_in=True)
