"""Which shapes of code keep a scheduler's Python-only state, with and without the fix."""

import torch

from kernelgate.suites.schedulers.first_tile_flag import SHAPES, count_visits
from kernelgate.testing import assert_exact, cases


@cases("fixed", [False, True])
@cases("shape", SHAPES)
def test_tile_is_not_repeated(gpu, shape, fixed):
    kernel = gpu.build(count_visits, shape=shape, fixed=fixed)
    visits = gpu.inout(torch.zeros(4, dtype=torch.int32), align=4)
    gpu.launch(kernel, visits, len(visits))
    assert_exact(visits, torch.ones(4), "visits")
