"""The references of sparse attention: honest low precision passes, and planted errors fail."""

import math
from dataclasses import replace

import pytest
import torch

from kernelgate.fixtures.chunks import assert_rows_close, chunks
from kernelgate.fixtures.sparse_attention import sparse_attention
from kernelgate.fixtures.sparse_indexer import Ranges, assert_top_k, indexer_logits, quantised
from kernelgate.fixtures.sparse_inputs import (
    CANDIDATES,
    INT32,
    PADDINGS,
    SCORES,
    Selection,
    Spans,
    candidates,
    indexing,
    with_unselected_nan,
)
from kernelgate.testing import assert_close, assert_exact, bounds


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def flash(given, fault=None):
    """Gathers 64 keys at a time, sums in fp32, and rounds the weights and the output to bf16."""
    (batch, queries, heads, _), (_, keys, groups, _) = given.q.shape, given.kv.shape
    q = given.q.float().view(batch, queries, groups, -1, 576) * (fault != "q_ignored")
    channels = 512 if fault == "tail_ignored" else 576
    scale = math.log2(math.e) / 24 * (1.001 if fault == "scale" else 1)
    position = given.q_start + torch.arange(queries)[:, None, None] + (fault == "causal")
    limit = ((position + 1) // given.kv_stride).clamp_max(keys)
    top, total, out = torch.full((*q.shape[:-1], 1), -1e30), 0, 0
    for index in given.indices.long().split(64, -1):
        loads = (index >= 0) & (index < limit)
        counts = loads | (index == -1) if fault == "minus_one" else loads
        at = torch.arange(batch)[:, None, None, None], index * loads, torch.arange(groups)[:, None]
        k = torch.where(loads[..., None], given.kv[at].float(), 0)
        scores = scale * q[..., :channels] @ k[..., :channels].mT
        scores = scores.masked_fill(~counts[..., None, :], -torch.inf)
        before, top = top, top.maximum(scores.amax(-1, keepdim=True))
        p, decay = (scores - top).exp2(), (before - top).exp2()
        total = total * decay + p.sum(-1, keepdim=True)
        weights = p.to(torch.float8_e4m3fn if fault == "fp8_weights" else torch.bfloat16)
        out = out * decay + weights.float() @ k[..., :512]
        out = out.bfloat16().float() if fault == "bf16_sum" else out
    lse = (total.log2() + top).view(batch, queries, heads)
    lse = {"base_e": lse * math.log(2), "fp16_lse": lse.half()}.get(fault, lse)
    return torch.where(total > 0, out / total, 0).bfloat16().view(batch, queries, heads, -1), lse


def check_flash(selection, fault=None):
    given = with_unselected_nan(selection.draw(heads=8, groups=2))
    for name, got, want in zip(
        ["out", "lse"], flash(given, fault), sparse_attention(given), strict=True
    ):
        assert_close(got, want, name)


@pytest.mark.parametrize(
    "selection",
    [
        *(Selection(2, 2100, 2048, scores=scores) for scores in SCORES),
        *(Selection(4, 90, 65, batch=2, q_start=40, padding=padding) for padding in PADDINGS),
        *(Selection(4, 70, 256, holes=holes) for holes in ("last", "alternate", "everywhere")),
        Selection(3, 50, 2048, duplicates=True),
        Selection(13, 8, 64, q_start=0, kv_stride=4),
        Selection(1, 1, 1),
    ],
    ids=str,
)
def test_honest_attention_passes(selection):
    check_flash(selection)


@pytest.mark.parametrize(
    ("fault", "scores", "result"),
    [
        *((fault, "flat", "out") for fault in ("q_ignored", "tail_ignored", "causal", "minus_one")),
        ("fp8_weights", "flat", "out"),
        ("bf16_sum", "level", "out"),
        *((fault, "flat", "lse") for fault in ("base_e", "fp16_lse", "scale")),
    ],
)
def test_planted_attention_error_fails(fault, scores, result):
    with pytest.raises(AssertionError, match=f"^{result}"):
        check_flash(Selection(2, 4100, 4096, scores=scores), fault)


def test_duplicates_count_twice_and_an_empty_row_gives_nothing():
    given = Selection(2, 2, 4, q_start=9).draw(heads=1, groups=1)
    indices = torch.tensor([[0, 1, 0, 2], [-1, 2, INT32.min, INT32.max]]).int().view(1, 2, 1, 4)
    out, lse = sparse_attention(replace(given, q=0 * given.q, indices=indices))
    values = given.kv[0, :, 0, :512].double()
    torch.testing.assert_close(out.value[0, 0, 0], (2 * values[0] + values[1]) / 3)
    assert lse.value.flatten().tolist() == [pytest.approx(math.log2(3)), -math.inf]
    assert not out.value[0, 1].any()


def test_a_chunk_of_queries_keeps_its_positions():
    given = Selection(7, 9, 16, kv_stride=2, padding="future").draw(heads=2, groups=1)
    parts = [sparse_attention(given.rows(rows))[1].value for rows in chunks(7, 3)]
    torch.testing.assert_close(torch.cat(parts, 1), sparse_attention(given)[1].value)


def test_selections_hold_what_they_name():
    def drawn(**how):
        return Selection(4, 90, 64, q_start=70, **how).draw(heads=1, groups=1)

    mixed = drawn()
    padding = set(mixed.indices[~mixed.valid()].tolist())
    assert padding == {90, -1, INT32.min, INT32.max, 71, 72, 73, 74}
    assert mixed.indices[0, :, 0, 0].tolist() == [70, 71, 72, 73]
    assert drawn(holes="none").counts().eq(1).sum() == 4 * 64
    assert drawn(holes="last").valid().nonzero()[:, -1].tolist() == [63] * 4
    assert drawn(holes="alternate").valid().sum((0, 2, 3)).tolist() == [0, 64, 0, 64]
    assert drawn(duplicates=True).counts().max() > 10


def test_packed_sequences_are_causal_and_some_are_empty():
    ranges = Spans(10, 18, "packed").draw()
    assert ranges.starts.tolist() == [0, 0, 0, 0, 6, 6, 8, 8, 8, 8]
    assert ranges.ends.tolist() == [0, 0, 5, 6, 7, 8, 8, 8, 17, 18]


def tensor_core_logits(given, fault=None):
    """Adds 32 products at a time, each cut off 13 bits below the largest, as Hopper does."""
    products = given.q.float()[:, :, None] * given.k.float()
    dots = torch.zeros_like(products[..., :1])
    for part in products.split(32, -1):
        terms = torch.cat([dots, part], -1)
        bits = 7 if fault == "coarse_sum" else 13
        step = (terms.abs().amax(-1, keepdim=True).clamp_min(1e-20).log2().floor() - bits).exp2()
        dots = ((terms / step).trunc() * step).sum(-1, keepdim=True)
    terms = dots[..., 0] if fault == "no_relu" else dots[..., 0].relu()
    scale = given.k_scale.roll(1) if fault == "neighbours_scale" else given.k_scale
    logits = (given.w[..., None] * terms)[:, fault == "head_lost" :].sum(1) * scale
    return logits.masked_fill(~given.ranges.mask(len(given.k)), -torch.inf)


@pytest.mark.parametrize("values", ["fp32", "ue8m0"])
def test_honest_logits_pass(values):
    given = indexing(Spans(5, 40, "causal"), 64, 128, values)
    want = indexer_logits(given)
    assert_close(tensor_core_logits(given), want)
    assert not want.value[:, 1].any()
    assert not want.bound[:, 1].any()


def test_logits_of_small_integers_are_exact():
    given = indexing(Spans(5, 40, "packed"), 256, 128, "integers")
    assert_exact(tensor_core_logits(given), indexer_logits(given).value)


@pytest.mark.parametrize("fault", ["no_relu", "neighbours_scale", "head_lost", "coarse_sum"])
def test_planted_logit_error_fails(fault):
    given = indexing(Spans(5, 40), 64, 128, "ue8m0")
    with pytest.raises(AssertionError):
        assert_close(tensor_core_logits(given, fault), indexer_logits(given))


def test_ue8m0_rounds_up_and_an_all_zero_row_survives():
    values, scale = quantised(torch.tensor([[448.0, 1], [449, 1], [0, 0]]), ue8m0=True)
    assert scale.tolist() == [1, 2, 2.0**-22]
    assert values.float().tolist() == [[448, 1], [224, 0.5], [0, 0]]


@pytest.mark.parametrize("ranges", ["whole", "packed", "empty", "beyond"])
@pytest.mark.parametrize("values", CANDIDATES)
def test_any_order_and_any_tie_is_a_top_k(values, ranges):
    drawn = Spans(10, 50, ranges).draw()
    logits, inside = candidates(drawn, 50, values), drawn.mask(50)
    positions = torch.full((10, 20), -1)
    for row, slots in enumerate(positions):
        shuffled = [key for key in torch.randperm(50).tolist() if inside[row, key]]
        best = sorted(shuffled, key=lambda key: -logits[row, key].item())[:20]
        slots[: len(best)] = torch.tensor(best)
    assert_top_k(positions[:, torch.randperm(20)], logits, drawn)


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        ([1, 2, 0], "out of range"),
        ([1, 2, 6], "out of range"),
        ([1, 2, -2], "out of range"),
        ([1, 2, 2], "repeated"),
        ([1, 2, -1], "filled"),
        ([1, 2, 4], "chosen values"),
        ([1, 2, 3, 4, -1], "filled"),  # A candidate of -inf still fills a slot.
    ],
)
def test_wrong_top_k_fails(positions, message):
    logits = torch.tensor([[9, 5, 5, 5, 1, -torch.inf]])
    with pytest.raises(AssertionError, match=message):
        assert_top_k(torch.tensor([positions]), logits, Ranges(*torch.tensor([[1], [6]])))


@pytest.mark.parametrize("fault", [None, "element", "nan", "infinity", "bias"])
def test_no_row_of_a_chunk_goes_unjudged(fault):
    values = torch.randn(9, 1000)
    values[2, 0] = -torch.inf
    rounded = bounds.rounded(values, torch.bfloat16)
    # Row 0 has the worst honest element, so a bias in another must be found by its own measure.
    want = replace(rounded, bound=rounded.bound * torch.tensor([1] + [20] * 8)[:, None])
    got = values.bfloat16().float()
    if fault is None:
        assert_rows_close(got, want, "x", 100)
        return
    got[5] *= 1.02 if fault == "bias" else 1
    got[5, 7] *= {"element": 1.2, "nan": torch.nan, "infinity": torch.inf, "bias": 1}[fault]
    with pytest.raises(AssertionError, match=r"^x\[105\]"):
        assert_rows_close(got, want, "x", 100)
