import torch

from kernelgate.fixtures import reductions
from kernelgate.suites.reduce_tails.checking import check
from kernelgate.suites.reduce_tails.grid import MAX, NARROW_SUM, SOFTMAX, SUM, TILE
from kernelgate.suites.reduce_tails.score_tile import BLOCK, CHANNELS, SCALE, reused_score_tile
from kernelgate.testing import assert_exact, mutants


def check_whole_tiles(gpu, draw, form, steps, mutant):
    """One wrong row stands out among few, and a rare fault needs many."""
    for blocks in (1, 32):
        x = draw(blocks * TILE[0], steps * TILE[1], dtype=getattr(torch, form.dtype))
        check(gpu, form, x, mutant)


@mutants(unmasked="wrong", tail_one_short="wrong", tail_one_long="wrong", skip_last_block="wrong")
def test_max(gpu, draw, mutant):
    check_whole_tiles(gpu, draw, MAX, 4, mutant)


@mutants(
    unmasked="wrong",
    read_past_end="fault",
    write_past_end="fault",
    unwritten_output="wrong",
    read_unwritten_shared="wrong",
)
def test_sum(gpu, draw, mutant):
    check_whole_tiles(gpu, draw, SUM, 2, mutant)


@mutants(accumulate_in_fp16="wrong")
def test_long_sum(gpu, draw, mutant):
    check_whole_tiles(gpu, draw, NARROW_SUM, 16, mutant)


@mutants(missing_rescale="wrong")
def test_softmax(gpu, draw, mutant):
    check_whole_tiles(gpu, draw, SOFTMAX, 4, mutant)


@mutants(unmasked_max="wrong", unmasked_sum="wrong")
def test_attention(gpu, draw, mutant):
    kernel = gpu.build(reused_score_tile, "float16", gpu.target, mutant)
    q, k, v = draw(3, 2 * BLOCK, CHANNELS, dtype=torch.float16)
    out, maxima = gpu.output(*q.shape, dtype=q.dtype), gpu.output(len(q))
    gpu.launch(kernel, *map(gpu.input, (q, k, v)), out, maxima)
    scores = SCALE * q.double() @ k.double().T
    assert_exact(maxima, reductions.reduced("max", scores, 1), "maxima")
    assert_exact(out, scores.softmax(1) @ v.double(), "out")
