"""Scans in both directions, and sorts."""

import torch
import triton
import triton.language as tl
from torch import bfloat16, float16, float32, float64, int8, int64

from kernelgate.fixtures.pairwise import pairwise
from kernelgate.fixtures.triton_launching import launch
from kernelgate.suites.language.triton_probes.templates import of_tile
from kernelgate.testing import assert_exact, cases, inputs

SHAPES = {"2x4": (2, 4), "8x32": (8, 32), "2x256": (2, 256), "128x4": (128, 4), "4x8x4": (4, 8, 4)}
WARPS = (1, 4, 8)


def scanned(function, values, axis, reverse):
    return function(values.flip(axis), axis).flip(axis) if reverse else function(values, axis)


@cases(
    "dtype, shape, axis, reverse, warps",
    pairwise((int8, int64, float16, float32), SHAPES, (0, 1), (False, True), WARPS),
)
def test_running_sum(gpu, dtype, shape, axis, reverse, warps):
    values = inputs.small_integers(*SHAPES[shape], dtype=dtype)
    want = scanned(torch.cumsum, values.double(), axis, reverse)
    assert_exact(of_tile(gpu, f"tl.cumsum(x, {axis}, {reverse})", values, want, warps), want)


@cases("dtype, axis, reverse", pairwise((float32, float64), (0, 1), (False, True)))
def test_running_product(gpu, dtype, axis, reverse):
    """Of powers of two, so that it is exact."""
    signs = inputs.small_integers(32, 32).sign()
    values = (signs * 2.0 ** torch.randint(-2, 3, (32, 32))).to(dtype)
    want = scanned(torch.cumprod, values, axis, reverse)
    assert_exact(of_tile(gpu, f"tl.cumprod(x, {axis}, {reverse})", values, want), want)


@triton.jit
def compose(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift


@triton.jit
def recurrence(
    a, b, y, ROWS: tl.constexpr, COLS: tl.constexpr, AXIS: tl.constexpr, REVERSE: tl.constexpr
):
    at = tl.arange(0, ROWS)[:, None] * COLS + tl.arange(0, COLS)[None, :]
    _, states = tl.associative_scan((tl.load(a + at), tl.load(b + at)), AXIS, compose, REVERSE)
    tl.store(y + at, states)


@cases("shape, axis, reverse, warps", pairwise(list(SHAPES)[:4], (0, 1), (False, True), WARPS))
def test_scan_keeps_the_order_of_its_operands(gpu, shape, axis, reverse, warps):
    """The recurrence `state = a * state + b` is associative, and does not commute."""
    rows, cols = SHAPES[shape]
    a, b = inputs.small_integers(2, rows, cols)
    a, y = a.sign(), gpu.output(rows, cols)
    constants = {"ROWS": rows, "COLS": cols, "AXIS": axis, "REVERSE": reverse}
    launch(gpu, recurrence, gpu.input(a), gpu.input(b), y, num_warps=warps, **constants)
    signs = scanned(torch.cumprod, a, axis, reverse)
    assert_exact(y, signs * scanned(torch.cumsum, signs * b, axis, reverse))


SORTED = {"2": (2,), "8x16": (8, 16), "256": (256,)}


@cases(
    "dtype, shape, descending",
    pairwise((int8, int64, float16, bfloat16, float32), SORTED, (False, True)),
)
def test_sort(gpu, dtype, shape, descending):
    values = torch.randint(-100, 100, SORTED[shape]).to(dtype)
    want = values.sort(descending=descending).values
    assert_exact(of_tile(gpu, f"tl.sort(x, descending={descending})", values, want), want)


@cases("k", [2, 8, 32])
def test_top_k(gpu, k):
    values = inputs.normal(4, 32)
    want = values.topk(k).values
    assert_exact(of_tile(gpu, f"tl.topk(x, {k})", values, want), want)
