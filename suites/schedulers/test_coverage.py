"""Every tile is visited exactly once."""

import torch

from kernelgate.fixtures.tile_grids import SMALL, TileGrid
from kernelgate.suites.schedulers.counting import count_visits
from kernelgate.suites.schedulers.grids import GRIDS, WITH_FLAG
from kernelgate.suites.schedulers.schedulers import SCHEDULERS
from kernelgate.suites.schedulers.walk import CARRIERS
from kernelgate.testing import assert_exact, cases, mutants, same_kernel

pytestmark = same_kernel("scheduler", "carrier")


def check_visits(gpu, scheduler, carrier, grid, mutant=None):
    kernel = gpu.build(count_visits, scheduler=scheduler, carrier=carrier, mutant=mutant)
    tiles = grid.tiles()
    visits = gpu.inout(torch.zeros(tiles.numel() + 1, dtype=torch.int32), align=4)
    marks = gpu.inout(torch.zeros((), dtype=torch.int32), align=4)
    starts = gpu.input(grid.starts(), align=4)
    launch_grid = SCHEDULERS[scheduler].launch_grid(grid)
    gpu.launch(kernel, visits, marks, starts, *grid.shape, *launch_grid)
    assert_exact(visits[:-1].view(grid.shape), tiles, "visits")
    assert_exact(visits[-1], torch.tensor(0), "visits off the grid")
    assert_exact(marks, tiles[..., ::2].sum() * (carrier == "if"), "marks made under the `if`")


@cases("scheduler, grid", [(name, grid) for name in GRIDS for grid in GRIDS[name]])
@cases("carrier", CARRIERS)
def test_each_tile_once(gpu, scheduler, carrier, grid):
    check_visits(gpu, scheduler, carrier, grid)


@mutants(drop_first_flag="wrong")
@cases("scheduler", WITH_FLAG)
def test_flag_survives_rebuild(gpu, scheduler, mutant):
    """The dynamic `if` rebuilds the scheduler between its advance and its next answer."""
    check_visits(gpu, scheduler, "if", SMALL, mutant)


@mutants(partial_tile_dropped="wrong", empty_sequence_gets_a_tile="wrong")
@cases("scheduler", ["varlen"])
def test_tiles_follow_the_lengths(gpu, scheduler, mutant):
    check_visits(gpu, scheduler, "while", TileGrid("ragged", (130, 0, 257), heads=2), mutant)


@mutants(one_tile_too_many="wrong", batch_and_head_exchanged="wrong", stride_of_a_full_wave="wrong")
@cases("scheduler", ["persistent"])
def test_waves_cover_the_grid(gpu, scheduler, mutant):
    check_visits(gpu, scheduler, "while", SMALL, mutant)
