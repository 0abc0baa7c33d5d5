"""fla-core's linear attention, forward and backward, against the recurrences that define it."""

import pytest
import torch
from fla.ops.gated_delta_rule import chunk_gated_delta_rule
from fla.ops.gla import fused_recurrent_gla
from fla.ops.hgrn import fused_recurrent_hgrn
from fla.ops.simple_gla import chunk_simple_gla
from torch.nn import functional

from kernelgate.fixtures.gradients import assert_near, results

#: Two whole chunks of 64 steps, and a part of a third.
BATCH, STEPS, HEADS, DIM = 2, 141, 2, 64
SCALARS, VECTORS = (BATCH, STEPS, HEADS), (BATCH, STEPS, HEADS, DIM)
directions = pytest.mark.parametrize("backward", [False, True], ids=["forward", "backward"])


def linear_attention(q, k, v, g, beta=None):
    """The state decays by exp(g), and gains k times v. With `beta`, only v's new part is added."""
    state, outputs = q.new_zeros(BATCH, HEADS, DIM, DIM), []
    decays = g.exp().reshape(*SCALARS, -1, 1)
    for step in range(STEPS):
        state, key, value = state * decays[:, step], k[:, step, :, :, None], v[:, step]
        if beta is not None:
            value = beta[:, step, :, None] * (value - (key * state).sum(-2))
        state = state + key * value[:, :, None]
        outputs.append((q[:, step, :, :, None] * state).sum(-2) / DIM**0.5)
    return torch.stack(outputs, dim=1)


def draw(gates):
    """The gates decay slowly, so that a chunk's state still counts in the next."""
    torch.manual_seed(0)
    q, k, v = torch.randn(3, *VECTORS)
    g = functional.logsigmoid(torch.randn(gates)) / 32
    return {"q": q.half(), "k": functional.normalize(k, dim=-1).half(), "v": v.half(), "g": g}


@directions
def test_chunk_simple_gla(backward):
    got, want = results(
        lambda **inputs: chunk_simple_gla(**inputs)[0], linear_attention, backward, **draw(SCALARS)
    )
    assert_near(got, want)


@directions
def test_chunk_gated_delta_rule(backward):
    inputs = draw(SCALARS) | {"beta": torch.rand(SCALARS).half()}
    got, want = results(
        lambda **inputs: chunk_gated_delta_rule(**inputs)[0], linear_attention, backward, **inputs
    )
    assert_near(got, want)


@directions
def test_fused_recurrent_gla(backward):
    got, want = results(
        lambda q, k, v, g: fused_recurrent_gla(q, k, v, gk=g)[0],
        linear_attention,
        backward,
        **draw(VECTORS),
    )
    assert_near(got, want)


@directions
def test_fused_recurrent_hgrn(backward):
    def recurrence(x, g):
        states = [x[:, 0]]
        for step in range(1, STEPS):
            states.append(states[-1] * g[:, step].exp() + x[:, step])
        return torch.stack(states, dim=1)

    inputs = {name: each.flatten(2) for name, each in draw(VECTORS).items()}
    got, want = results(
        lambda x, g: fused_recurrent_hgrn(x, g)[0],
        recurrence,
        backward,
        x=inputs["v"],
        g=inputs["g"],
    )
    assert_near(got, want)
