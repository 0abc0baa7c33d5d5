"""The references admit an honest 16-bit computation, and nothing with a planted error."""

from itertools import accumulate, pairwise

import pytest
import torch

from kernelgate.fixtures.attention import attention, attention_output
from kernelgate.fixtures.attention_inputs import DENSE, RAGGED
from kernelgate.fixtures.tile_grids import WAVE, WAVES, TileGrid
from kernelgate.testing import assert_close

RESULTS = ("out", "lse", "dq", "dk", "dv")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def flash(q, k, v, dout, causal, planted):
    """One sequence in fp32, rounded where a flash kernel rounds."""
    dtype, group, scale = q.dtype, q.shape[1] // k.shape[1], q.shape[2] ** -0.5
    kv_head = torch.arange(q.shape[1]) // group
    kv_head = kv_head.flip(0) if planted == "wrong_kv_head" else kv_head
    q, k, v, dout = (t.float().transpose(0, 1) for t in (q, k[:, kv_head], v[:, kv_head], dout))

    def rounded(values):
        return values.to(torch.bfloat16 if planted == "bf16_inside" else dtype).float()

    scores = scale * (1.01 if planted == "scale_off" else 1) * q @ k.mT
    rows, keys = scores.shape[1:]
    if causal:
        limit = keys - rows + (planted == "mask_off_by_one")
        scores.masked_fill_(~torch.ones(rows, keys).tril(limit).bool(), -torch.inf)
    if planted == "last_key_skipped":
        scores[..., -1] = -torch.inf
    top = torch.nn.functional.pad(scores, (0, 1), value=-1e30).amax(-1, keepdim=True)
    total = (scores - top).exp().sum(-1, keepdim=True)
    total += (-top).exp() if planted == "padding_key_counted" else 0
    out = rounded((rounded((scores - top).exp()) @ v / total).nan_to_num())
    p = ((scores - top).exp() / total).nan_to_num()
    ds = rounded(p * (dout @ v.mT - (dout * out).sum(-1, keepdim=True)))
    dk, dv = (d.unflatten(0, (-1, group)).sum(1) for d in (scale * ds.mT @ q, rounded(p).mT @ dout))
    results = out, (top + total.log())[..., 0], rounded(scale * ds @ k), rounded(dk), rounded(dv)
    return [result.transpose(0, 1) for result in results]


def both(lengths, dtype, causal, planted=None):
    q, k, v, dout = lengths.draw(4, 2, 64, dtype)
    spans = [pairwise([0, *accumulate(each)]) for each in (lengths.q_lengths, lengths.k_lengths)]
    parts = [
        flash(q[a:b], k[c:d], v[c:d], dout[a:b], causal, planted)
        for (a, b), (c, d) in zip(*spans, strict=True)
    ]
    want = attention(q, k, v, dout, lengths.q_lengths, lengths.k_lengths, causal=causal)
    got = map(torch.cat, zip(*parts, strict=True))
    return {name: (each, getattr(want, name)) for name, each in zip(RESULTS, got, strict=True)}


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("lengths", DENSE + RAGGED, ids=str)
def test_honest_attention_passes(lengths, dtype, causal):
    for name, (got, want) in both(lengths, dtype, causal).items():
        assert_close(got, want, name)


@pytest.mark.parametrize("name", ["out", "dq", "dk", "dv"])
@pytest.mark.parametrize(
    ("planted", "dtype", "lengths"),
    [
        ("mask_off_by_one", torch.bfloat16, DENSE[0]),
        ("wrong_kv_head", torch.bfloat16, DENSE[0]),
        ("last_key_skipped", torch.bfloat16, DENSE[4]),
        ("padding_key_counted", torch.bfloat16, DENSE[1]),
        ("scale_off", torch.float16, DENSE[0]),
        ("bf16_inside", torch.float16, DENSE[0]),
    ],
    ids=str,
)
def test_a_planted_error_fails_each_result(planted, dtype, lengths, name):
    with pytest.raises(AssertionError, match=name):
        assert_close(*both(lengths, dtype, causal=True, planted=planted)[name], name)


def test_the_reference_agrees_with_autograd():
    q, k, v, dout = RAGGED[1].draw(4, 2, 64, torch.float16)
    want = attention(q, k, v, dout, (200,), (200,), causal=True)
    leaves = [tensor.double().requires_grad_() for tensor in (q, k, v)]
    out = torch.nn.functional.scaled_dot_product_attention(
        *(leaf.transpose(0, 1) for leaf in leaves), is_causal=True, enable_gqa=True
    ).transpose(0, 1)
    got = [out, *torch.autograd.grad(out, leaves, dout.double())]
    torch.testing.assert_close(got, [each.value for each in (want.out, want.dq, want.dk, want.dv)])


def test_the_forward_pass_alone_has_the_same_bounds():
    lengths = DENSE[5]
    q, k, v, dout = lengths.draw(4, 2, 64, torch.float16)
    want = attention(q, k, v, dout, lengths.q_lengths, lengths.k_lengths, causal=True).out
    got = attention_output(*(t.unflatten(0, (2, -1)) for t in (q, k, v)), causal=True)
    for name in ("value", "bound", "spread"):
        assert torch.equal(getattr(got, name).flatten(0, 1), getattr(want, name))


def test_tiles_of_ragged_sequences():
    grid = TileGrid("g", (129, 0, 128))
    assert grid.tiles().tolist() == [[[1, 1]], [[0, 0]], [[1, 0]]]
    assert grid.starts().tolist() == [0, 129, 129, 257]


def test_waves_lie_on_both_sides_of_the_edge():
    assert {0, 1, WAVE - 1, WAVE, WAVE + 1, 2 * WAVE} <= {int(g.tiles().sum()) for g in WAVES}
