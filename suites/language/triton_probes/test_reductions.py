"""Reductions over each axis, however the tile is spread over lanes and warps."""

import functools
import operator

import torch
import triton
import triton.language as tl
from torch import bfloat16, float16, float32, float64, int8, int32, int64, uint8

from kernelgate.fixtures.pairwise import pairwise
from kernelgate.fixtures.reductions import reduced, spiked, telling
from kernelgate.fixtures.triton_launching import launch
from kernelgate.suites.language.triton_probes.templates import of_tile
from kernelgate.testing import assert_close, assert_exact, bounds, cases, inputs

#: Fewer elements than lanes, one warp's worth, long in each direction, and three axes.
SHAPES = {"2x4": (2, 4), "4x8": (4, 8), "2x512": (2, 512), "256x4": (256, 4), "4x16x8": (4, 16, 8)}
WARPS = (1, 4, 8)


@cases(
    "op, dtype, shape, axis, warps",
    pairwise(
        ("sum", "max", "min"),
        (int8, int32, int64, float16, bfloat16, float32, float64),
        SHAPES,
        (0, 1),
        WARPS,
    ),
)
def test_reduction(gpu, op, dtype, shape, axis, warps):
    """A sum of bfloat16 is made in float32, since its partial sums would not be exact."""
    values = telling(op, *SHAPES[shape], dtype=dtype)
    want = reduced(op, values, axis)
    wider = ", dtype=tl.float32" if op == "sum" and dtype is bfloat16 else ""
    assert_exact(of_tile(gpu, f"tl.{op}(x, {axis}{wider})", values, want, warps), want)


@cases("op, axis, warps", pairwise(("sum", "max", "min"), (0, 1), WARPS))
def test_every_position_reaches_the_result(gpu, op, axis, warps):
    values = spiked(op, 64, float32)
    want = reduced(op, values, axis)
    assert_exact(of_tile(gpu, f"tl.{op}(x, {axis})", values, want, warps), want)


def folded(function, x):
    return functools.reduce(function, x.unbind(1))


FORMS = {
    "whole_tile": ("tl.sum(x)", int32, lambda x: x.sum()),
    "twice": ("tl.max(tl.sum(x, 0), 0)", float32, lambda x: x.sum(0).max()),
    "kept_rows": ("x - tl.max(x, 1, keep_dims=True)", float32, lambda x: x - x.amax(1, True)),
    "kept_columns": ("x - tl.min(x, 0, keep_dims=True)", float32, lambda x: x - x.amin(0, True)),
    "transposed": ("tl.sum(x.T, 1)", float16, lambda x: x.sum(0)),
    "reshaped": ("tl.sum(x.reshape(64, 8), 1)", int32, lambda x: x.reshape(64, 8).sum(1)),
    "broadcast": ("tl.sum(x[:, :, None].broadcast_to(16, 32, 4), 2)", int32, lambda x: 4 * x),
    "one_element": ("tl.sum(x[:, :, None], 2)", float32, lambda x: x),
    "booleans": ("tl.sum(x > 0, 1)", int32, lambda x: (x > 0).sum(1)),
    "bytes_widen": ("tl.sum(x, 1)", uint8, lambda x: x.sum(1)),
    "unsigned_max": ("tl.max(x.to(tl.uint32), 1)", int32, lambda x: (x.long() % 2**32).amax(1)),
    "unsigned_min": ("tl.min(x.to(tl.uint32), 1)", int32, lambda x: (x.long() % 2**32).amin(1)),
    "xor": ("tl.xor_sum(x, 1)", int64, lambda x: folded(operator.xor, x)),
    "or": ("tl.reduce_or(x * x, 1)", int32, lambda x: folded(operator.or_, x * x)),
}


@cases("form", FORMS)
def test_form_of_reduction(gpu, form):
    expression, dtype, function = FORMS[form]
    values = inputs.small_integers(16, 32, dtype=int32).to(dtype)
    want = function(values).double()
    assert_exact(of_tile(gpu, expression, values, want), want)


@cases(
    "op, dtype, shape, axis",
    pairwise(("argmax", "argmin"), (int8, float16, float32), ("4x8", "2x512", "256x4"), (0, 1)),
)
def test_tie_goes_to_the_first_index(gpu, op, dtype, shape, axis):
    values = inputs.small_integers(*SHAPES[shape], dtype=dtype)
    want = getattr(values.double(), op)(axis)
    assert_exact(of_tile(gpu, f"tl.{op}(x, {axis})", values, want), want)


@cases("dtype", [float32, float64])
@cases("axis", [0, 1])
def test_sum_keeps_its_precision(gpu, dtype, axis):
    """The float64 values are integers of 40 bits, whose sum is exact in no narrower type."""
    values = inputs.normal(64, 64) if dtype is float32 else torch.randint(2**40, (64, 64)).double()
    got = of_tile(gpu, f"tl.sum(x, {axis})", values, values[0])
    assert_close(got, bounds.summed(values, axis, dtype))


@triton.jit
def combine_three(least, most, total, other_least, other_most, other_total):
    return tl.minimum(least, other_least), tl.maximum(most, other_most), total + other_total


@triton.jit
def three_at_once(x, y, AXIS: tl.constexpr):
    i = tl.arange(0, 64)
    tile = tl.load(x + i[:, None] * 64 + i[None, :])
    operands = (tile.to(tl.int8), tile.to(tl.float32), tile.to(tl.int64))
    least, most, total = tl.reduce(operands, AXIS, combine_three)
    tl.store(y + i, least)
    tl.store(y + 64 + i, most)
    tl.store(y + 128 + i, total)


@cases("warps", WARPS)
@cases("axis", [0, 1])
def test_operands_of_three_widths_reduce_together(gpu, axis, warps):
    values, y = torch.randint(-128, 128, (64, 64), dtype=int32), gpu.output(3, 64, dtype=int32)
    launch(gpu, three_at_once, gpu.input(values), y, AXIS=axis, num_warps=warps)
    assert_exact(y, torch.stack([values.amin(axis), values.amax(axis), values.sum(axis)]))


@cases("count, bins, warps", pairwise((16, 1024), (4, 64, 256), (1, 4)))
def test_histogram(gpu, count, bins, warps):
    values = torch.randint(bins, (count,), dtype=int32)
    want = values.bincount(minlength=bins)
    assert_exact(of_tile(gpu, f"tl.histogram(x, {bins})", values, want, warps), want)
