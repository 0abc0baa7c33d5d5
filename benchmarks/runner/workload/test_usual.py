"""As most projects test a kernel: one launch, and an allclose."""

import functools

import pytest
import torch

from benchmarks.runner.workload.kernels import COLS, ROWS, TILINGS, build, operands

GROUPED = [pytest.param(each, marks=pytest.mark.xdist_group(str(each))) for each in TILINGS]
built = functools.cache(build)


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("tiling", GROUPED, ids=str)
def test_product(tiling, rows):
    kernel = built(tiling)
    a, b = (operand.cuda() for operand in operands(tiling, rows))
    c = a.new_empty(rows, COLS)
    kernel(a, b, c)
    assert torch.allclose(c.cpu().float(), a.cpu().float() @ b.cpu().float(), rtol=1e-2, atol=1e-2)
