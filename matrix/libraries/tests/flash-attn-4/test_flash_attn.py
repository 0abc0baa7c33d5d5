"""FlashAttention-4's two public functions, forward and backward."""

from functools import partial
from itertools import accumulate

import pytest
import torch
from flash_attn.cute import flash_attn_func, flash_attn_varlen_func

from kernelgate.fixtures.gradients import assert_near, results

HEADS = 4
directions = pytest.mark.parametrize("backward", [False, True], ids=["forward", "backward"])


def attention(q, k, v, causal=False, window_size=(None, None), softcap=0.0):
    """The tensors are (..., position, head, dim). Masks align the last query with the last key."""
    k, v = (each.repeat_interleave(q.shape[-2] // k.shape[-2], dim=-2) for each in (k, v))
    scores = torch.einsum("...qhd,...khd->...hqk", q, k) / q.shape[-1] ** 0.5
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    queries, keys = scores.shape[-2:]
    ahead = torch.arange(keys) - torch.arange(keys - queries, keys)[:, None]
    left, right = (keys if each is None else each for each in window_size)
    scores = scores.masked_fill((ahead < -left) | (ahead > (0 if causal else right)), -torch.inf)
    return torch.einsum("...hqk,...khd->...qhd", scores.softmax(-1), v)


def draw(queries, keys, kv_heads, dim, dtype):
    torch.manual_seed(0)
    q = torch.randn(*queries, HEADS, dim, dtype=dtype)
    return {"q": q} | {name: torch.randn(*keys, kv_heads, dim, dtype=dtype) for name in "kv"}


@directions
@pytest.mark.parametrize(
    ("dim", "dtype", "kv_heads", "options"),
    [
        pytest.param(64, torch.float16, 4, {}, id="dim=64-fp16"),
        pytest.param(128, torch.bfloat16, 4, {"causal": True}, id="dim=128-bf16-causal"),
        pytest.param(128, torch.bfloat16, 1, {}, id="dim=128-bf16-kv_heads=1"),
        pytest.param(96, torch.float16, 2, {"window_size": (70, 20)}, id="dim=96-fp16-window"),
    ],
)
def test_fixed_lengths(dim, dtype, kv_heads, options, backward):
    """Neither length is a multiple of a tile, and each spans several."""
    inputs = draw((2, 259), (2, 391), kv_heads, dim, dtype)
    got, want = results(
        lambda q, k, v: flash_attn_func(q, k, v, **options)[0],
        partial(attention, **options),
        backward,
        **inputs,
    )
    assert_near(got, want)


def test_softcap():
    """The cap is near the scores' own size, so that a kernel which ignores it is far off."""
    got, want = results(
        lambda q, k, v: flash_attn_func(q, k, v, softcap=1.5)[0],
        partial(attention, softcap=1.5),
        False,
        **draw((2, 259), (2, 391), HEADS, 64, torch.bfloat16),
    )
    assert_near(got, want)


@directions
@pytest.mark.parametrize("causal", [False, True], ids=["full", "causal"])
def test_variable_lengths(causal, backward):
    lengths = [1, 128, 301, 67]
    starts = torch.tensor([0, *accumulate(lengths)], dtype=torch.int32, device="cuda")
    sizes = {"max_seqlen_q": max(lengths), "max_seqlen_k": max(lengths)}

    def packed(q, k, v):
        bounds = {"cu_seqlens_q": starts, "cu_seqlens_k": starts}
        return flash_attn_varlen_func(q, k, v, causal=causal, **bounds, **sizes)[0]

    def one_by_one(q, k, v):
        sequences = zip(*(each.split(lengths) for each in (q, k, v)), strict=True)
        return torch.cat([attention(*each, causal) for each in sequences])

    total = (sum(lengths),)
    got, want = results(packed, one_by_one, backward, **draw(total, total, 2, 128, torch.bfloat16))
    assert_near(got, want)
