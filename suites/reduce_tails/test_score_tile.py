"""What an earlier block left in a reused score tile enters neither the max nor the sum."""

import math

import torch

from kernelgate.fixtures import reductions
from kernelgate.suites.reduce_tails.score_tile import BLOCK, CHANNELS, SCALE, reused_score_tile
from kernelgate.testing import (
    around,
    assert_close,
    assert_exact,
    bounds,
    cases,
    inputs,
    mutants,
    same_kernel,
)

pytestmark = same_kernel("dtype")


def check_attention(gpu, dtype, rows, keys, mutant=None):
    """Scores are exact and negative, so any stale probability wins the max."""
    kernel = gpu.build(reused_score_tile, dtype, gpu.target, mutant)
    kind = getattr(torch, dtype)
    q = inputs.small_integers(rows, CHANNELS, dtype=kind).abs() / 2
    k = -inputs.small_integers(keys, CHANNELS, dtype=kind).abs()
    v = inputs.normal(keys, CHANNELS, dtype=kind)
    out, maxima = gpu.output(rows, CHANNELS, dtype=kind), gpu.output(rows)
    gpu.launch(kernel, gpu.input(q), gpu.input(k), gpu.input(v), out, maxima)
    scores = SCALE * q.double() @ k.double().T
    assert_exact(maxima, scores.amax(1), "maxima")
    weights = bounds.rounded(reductions.softmax(scores, 1, steps=math.ceil(keys / BLOCK)), kind)
    want = bounds.rounded(bounds.matmul(weights, v), kind)
    assert_close(out, want, "out", tile=(BLOCK, CHANNELS))


@cases("keys", [*around(BLOCK), 2 * BLOCK - 1, 3 * BLOCK + 7])
@cases("rows", around(BLOCK))
@cases("dtype", ["float16", "bfloat16"])
def test_attention(gpu, dtype, rows, keys):
    check_attention(gpu, dtype, rows, keys)


@mutants(unmasked_max="wrong", unmasked_sum="wrong")
@cases("dtype", ["float16"])
def test_stale_scores_are_masked(gpu, dtype, mutant):
    check_attention(gpu, dtype, BLOCK, BLOCK + 1, mutant)
