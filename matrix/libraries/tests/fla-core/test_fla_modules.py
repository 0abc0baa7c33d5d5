"""fla-core's norms and its loss, forward and backward."""

import pytest
import torch
from fla.modules import FusedCrossEntropyLoss, L2Norm, LayerNorm, RMSNorm
from torch.func import functional_call
from torch.nn import functional

from kernelgate.fixtures.gradients import assert_near, results

#: Neither is a multiple of a block.
ROWS, COLS = 67, 200
directions = pytest.mark.parametrize("backward", [False, True], ids=["forward", "backward"])


def draw(**shapes):
    torch.manual_seed(0)
    return {name: torch.randn(shape, dtype=torch.bfloat16) for name, shape in shapes.items()}


@directions
def test_rms_norm(backward):
    got, want = results(
        lambda x, weight: functional_call(RMSNorm(COLS, eps=1e-5), {"weight": weight}, x),
        lambda x, weight: functional.rms_norm(x, [COLS], weight, eps=1e-5),
        backward,
        **draw(x=(ROWS, COLS), weight=COLS),
    )
    assert_near(got, want)


@directions
def test_layer_norm(backward):
    got, want = results(
        lambda x, **weights: functional_call(LayerNorm(COLS, bias=True, eps=1e-5), weights, x),
        lambda x, **weights: functional.layer_norm(x, [COLS], **weights, eps=1e-5),
        backward,
        **draw(x=(ROWS, COLS), weight=COLS, bias=COLS),
    )
    assert_near(got, want)


@directions
def test_l2_norm(backward):
    got, want = results(
        L2Norm(), lambda x: functional.normalize(x, dim=-1), backward, **draw(x=(ROWS, COLS))
    )
    assert_near(got, want)


@directions
def test_cross_entropy(backward):
    """The first row's label is the one that is ignored."""
    classes = 5003
    labels = torch.tensor([-100, *(row * 977 % classes for row in range(1, ROWS))])
    got, want = results(
        lambda logits: FusedCrossEntropyLoss(reduction="none")(logits, labels.cuda()),
        lambda logits: functional.cross_entropy(logits, labels, reduction="none"),
        backward,
        **draw(logits=(ROWS, classes)),
    )
    assert_near(got, want)
