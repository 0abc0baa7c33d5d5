"""Producer and consumers see the same sequence of tiles."""

import pytest
import torch

from kernelgate.fixtures.tile_grids import SMALL, TILE, WAVE, TileGrid
from kernelgate.suites.schedulers.barriers import GIVE_UP_SECONDS
from kernelgate.suites.schedulers.grids import GRIDS, WITH_FLAG
from kernelgate.suites.schedulers.pipeline import CONSUMERS, LANES, STEPS, sum_rows
from kernelgate.suites.schedulers.schedulers import SCHEDULERS
from kernelgate.suites.schedulers.walk import CARRIERS
from kernelgate.testing import assert_exact, cases, deadline, mutants, same_kernel, timed

pytestmark = [same_kernel("scheduler", "carrier"), deadline("launch", GIVE_UP_SECONDS / 4)]

# A Latin square: each scheduler and each carrier meets each stage count. With one stage, the
# producer and the consumers strictly take turns.
STAGES = (1, 2, 4)
PIPELINES = [
    (scheduler, carrier, STAGES[(row + column) % len(STAGES)], grid)
    for row, scheduler in enumerate(GRIDS)
    for column, carrier in enumerate(CARRIERS)
    for grid in GRIDS[scheduler]
]


def check_sums(gpu, scheduler, carrier, stages, grid, mutant=None):
    if gpu.target.capability < 90:
        pytest.skip("mbarrier.try_wait needs sm_90")
    kernel = gpu.build(sum_rows, scheduler=scheduler, carrier=carrier, stages=stages, mutant=mutant)
    tiles = torch.cat([grid.tiles().flatten(), torch.tensor([0])])  # The last is off the grid.
    rows = torch.randint(1, 2**20, (len(tiles), STEPS, LANES)).int()
    sums = gpu.inout(torch.zeros(len(tiles), CONSUMERS, LANES, dtype=torch.int32))
    starts = gpu.input(grid.starts(), align=4)
    launch_grid = SCHEDULERS[scheduler].launch_grid(grid)
    gpu.launch(kernel, sums, gpu.input(rows), starts, *grid.shape, *launch_grid)
    weighted = (torch.arange(1, STEPS + 1).view(-1, 1) * rows.flip(-1)).sum(1, keepdim=True)
    assert_exact(sums, (weighted * tiles.view(-1, 1, 1)).expand(sums.shape), "sums")


@mutants(drop_first_flag="hang")
@cases("scheduler", WITH_FLAG)
def test_consumers_stop_with_producer(gpu, scheduler, mutant):
    """Consumers that lose the flag wait for a tile that the producer never loads."""
    check_sums(gpu, scheduler, "if", 2, SMALL, mutant)


@cases("scheduler, carrier, stages, grid", PIPELINES)
def test_rows_reach_consumers(gpu, scheduler, carrier, stages, grid):
    check_sums(gpu, scheduler, carrier, stages, grid)


@timed("pipeline")
@cases("scheduler, carrier, stages", [("persistent", "while", 4)])
def test_production_size(gpu, scheduler, carrier, stages):
    """A tile is little work, so the time is that of the scheduler and the barriers."""
    # Each block gets 31 or 32 tiles, which is within the walk's MOST_VISITS.
    grid = TileGrid("long", (32 * TILE,) * 16, heads=32, blocks=4 * WAVE)
    check_sums(gpu, scheduler, carrier, stages, grid)
