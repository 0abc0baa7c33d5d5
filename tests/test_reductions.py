"""The reduction references, and the grid of the suite that uses them."""

import math
from itertools import combinations, product

import pytest
import torch

from kernelgate.fixtures import reductions
from kernelgate.suites.reduce_tails.grid import COLS, FORMS, ROWS
from kernelgate.testing import assert_close, bounds, inputs

OPS = ["max", "min", "absmax", "sum"]
DTYPES = [torch.float32, torch.float16, torch.bfloat16]


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("op", "rows", "cols"),
    [
        ("max", [1, 3], [3, 2]),
        ("min", [-4, 2], [1, -4]),
        ("absmax", [4, 3], [3, 4]),
        ("sum", [-3, 5], [4, -2]),
    ],
)
def test_reduced_by_hand(op, rows, cols):
    x = torch.tensor([[1.0, -4.0], [3.0, 2.0]])
    assert reductions.reduced(op, x, 1).tolist() == rows
    assert reductions.reduced(op, x, 0).tolist() == cols


@pytest.mark.parametrize("op", ["max", "min"])
def test_zero_padding_changes_every_result(op):
    x = reductions.telling(op, 8, 63, dtype=torch.bfloat16)
    padded = torch.nn.functional.pad(x, (0, 1))
    assert (reductions.reduced(op, padded, 1) != reductions.reduced(op, x, 1)).all()


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("position", [0, 4, 8])
def test_a_spike_shows_any_position_left_out(op, position):
    x = reductions.spiked(op, 9, torch.float16)
    without = x[:, torch.arange(9) != position]
    assert not torch.equal(reductions.reduced(op, without, 1), reductions.reduced(op, x, 1))


def online_softmax(x, working=torch.float32, extra=0.0):
    peak = torch.full((len(x), 1), -torch.inf)
    total = torch.zeros(len(x), 1, dtype=working)
    for tile in x.float().split(64, 1):
        before, peak = peak, peak.maximum(tile.amax(1, keepdim=True))
        total = (total * (before - peak).exp() + (tile - peak).exp().sum(1, True)).to(working)
    return ((x.float() - peak).exp() / (total + extra)).to(x.dtype)


def check_softmax(got, x):
    want = reductions.softmax(x, 1, steps=math.ceil(x.shape[1] / 64))
    assert_close(got, bounds.rounded(want, x.dtype))


@pytest.mark.parametrize("draw", [inputs.normal, inputs.peaked])
@pytest.mark.parametrize("cols", [1, 65, 1000])
@pytest.mark.parametrize("dtype", DTYPES)
def test_an_honest_softmax_passes(draw, cols, dtype):
    x = draw(200, cols, dtype=dtype)
    check_softmax(online_softmax(x), x)


@pytest.mark.parametrize("fault", [{"working": torch.float16}, {"extra": 1e-3}])
def test_a_faulty_softmax_fails(fault):
    x = inputs.peaked(33, 199)
    with pytest.raises(AssertionError):
        check_softmax(online_softmax(x, **fault), x)


AXES = {
    "op": [*OPS, "softmax"],
    "dtype": ["float32", "float16", "bfloat16"],
    "axis": [0, 1],
    "mode": ["clear", "accumulate"],
    "guards": ["auto", "manual"],
    "static": [False, True],
    "rows": ROWS,
    "cols": COLS,
}


@pytest.mark.parametrize(("first", "second"), list(combinations(AXES, 2)))
def test_the_grid_is_pairwise(first, second):
    rows = [
        vars(form) | vars(shape) | {"static": bool(form.static)}
        for form in FORMS
        for shape in form.shapes
    ]
    assert {(row[first], row[second]) for row in rows} == set(product(AXES[first], AXES[second]))
