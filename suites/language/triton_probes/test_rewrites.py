"""Code that the compiler rewrites by pattern, and near misses that it must leave alone."""

import itertools

import torch
import triton
import triton.language as tl

from kernelgate.fixtures.triton_launching import launch
from kernelgate.suites.language.triton_probes.templates import kernel_of
from kernelgate.testing import assert_exact, cases, inputs


@triton.jit
def summed_product(
    a, b, c, SIZE: tl.constexpr, LEFT: tl.constexpr, RIGHT: tl.constexpr, AXIS: tl.constexpr
):
    at = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    left, right = tl.expand_dims(tl.load(a + at), LEFT), tl.expand_dims(tl.load(b + at), RIGHT)
    tl.store(c + at, tl.sum(left * right, AXIS))


@cases("axis", [0, 1, 2])
@cases("left, right", itertools.permutations(range(3), 2))
def test_sum_of_a_broadcast_product(gpu, left, right, axis):
    """The factors get a new axis each. Only `left=2, right=0, axis=1` is `a @ b`."""
    (a, b), c = inputs.small_integers(2, 16, 16), gpu.output(16, 16)
    constants = {"SIZE": 16, "LEFT": left, "RIGHT": right, "AXIS": axis}
    launch(gpu, summed_product, gpu.input(a), gpu.input(b), c, **constants)
    assert_exact(c, (a.unsqueeze(left) * b.unsqueeze(right)).sum(axis))


@cases("size", [8, 32])
def test_sum_that_is_a_matrix_product_keeps_float32(gpu, size):
    """The source asks for no TF32. Its 13 lost bits would show in these factors of 16 bits."""
    a, b = torch.randint(2**15, 2**16, (size, size)).float(), inputs.small_integers(size, size)
    c = gpu.output(size, size)
    launch(gpu, summed_product, gpu.input(a), gpu.input(b), c, SIZE=size, LEFT=2, RIGHT=0, AXIS=1)
    assert_exact(c, a.double() @ b.double())


@cases("left, right", [(2, 0), (0, 2)])
@cases("dtype", [torch.float16, torch.bfloat16])
def test_sum_of_a_broadcast_product_of_halves(gpu, dtype, left, right):
    """No partial sum exceeds 256, so bfloat16 holds each."""
    (a, b), c = inputs.small_integers(2, 16, 16, dtype=dtype), gpu.output(16, 16)
    constants = {"SIZE": 16, "LEFT": left, "RIGHT": right, "AXIS": 1}
    launch(gpu, summed_product, gpu.input(a), gpu.input(b), c, **constants)
    assert_exact(c, (a.double().unsqueeze(left) * b.double().unsqueeze(right)).sum(1))


def of_three_tiles(gpu, expression, values):
    kernel = kernel_of(
        "x, y",
        "at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]",
        "a, b, c = tl.load(x + at), tl.load(x + 1024 + at), tl.load(x + 2048 + at)",
        f"tl.store(y + at, {expression})",
    )
    y = gpu.output(32, 32)
    launch(gpu, kernel, gpu.input(values), y)
    return y


PRODUCTS = "a[:, :, None] * b[None, :, :]"
NEAR_MISSES = {
    # A sum of a broadcast product becomes a dot.
    "max_of_products": (f"tl.max({PRODUCTS}, 1)", lambda a, b, c: (a[..., None] * b).amax(1)),
    "sum_of_sums": (
        "tl.sum(a[:, :, None] + b[None, :, :], 1)",
        lambda a, b, c: (a[..., None] + b).sum(1),
    ),
    # An addend moves into a dot's accumulator.
    "dot_plus": ("tl.dot(a, b) + c", lambda a, b, c: a @ b + c),
    "dot_minus": ("tl.dot(a, b) - c", lambda a, b, c: a @ b - c),
    "minus_dot": ("c - tl.dot(a, b)", lambda a, b, c: c - a @ b),
    "accumulated_dot_plus": ("tl.dot(a, b, c) + c", lambda a, b, c: a @ b + 2 * c),
    "dot_plus_dot": ("tl.dot(a, b) + tl.dot(b, c)", lambda a, b, c: a @ b + b @ c),
    "dot_plus_itself": ("tl.dot(a, b) + tl.dot(a, b)", lambda a, b, c: 2 * a @ b),
    "dot_from_one": (
        "tl.dot(a, b, tl.full(c.shape, 1, c.dtype)) + c",
        lambda a, b, c: a @ b + 1 + c,
    ),
    # A choice moves into the masked load that it repeats.
    "same_mask": (
        "tl.where(a > 0, tl.load(x + 1024 + at, a > 0, 9.0), c)",
        lambda a, b, c: torch.where(a > 0, b, c),
    ),
    "other_mask": (
        "tl.where(c > 0, tl.load(x + 1024 + at, a > 0, 9.0), c)",
        lambda a, b, c: torch.where(c > 0, torch.where(a > 0, b, 9), c),
    ),
    "other_branch": (
        "tl.where(a > 0, c, tl.load(x + 1024 + at, a > 0, 9.0))",
        lambda a, b, c: torch.where(a > 0, c, 9),
    ),
    # Two transposes cancel, and an operator moves in front of a broadcast.
    "transposed_round_a_reshape": (
        "a.T.reshape(16, 64).T.reshape(32, 32)",
        lambda a, b, c: a.T.reshape(16, 64).T.reshape(32, 32),
    ),
    "broadcasts_of_two_axes": (
        "tl.sum(a, 0)[None, :].broadcast_to(32, 32) * tl.sum(b, 1)[:, None].broadcast_to(32, 32)",
        lambda a, b, c: a.sum(0) * b.sum(1, keepdim=True),
    ),
}


@cases("name", NEAR_MISSES)
def test_near_miss(gpu, name):
    expression, function = NEAR_MISSES[name]
    values = inputs.small_integers(3, 32, 32)
    assert_exact(of_three_tiles(gpu, expression, values), function(*values))


@triton.jit
def sum_in_loop(x, y, blocks, FIRST: tl.constexpr, OP: tl.constexpr):
    row, col = tl.arange(0, 32), tl.arange(0, 128)
    total = tl.full((32,), FIRST, tl.float32)
    for block in range(blocks):
        tile = tl.load(x + (row[:, None] * 4 + block) * 128 + col[None, :])
        if OP == "sum":
            total += tl.sum(tile, 1)
        elif OP == "max":
            total = tl.maximum(total, tl.max(tile, 1))
        elif OP == "sum_of_max":
            total += tl.max(tile, 1)
        else:
            total = tl.maximum(total, tl.sum(tile, 1))
    tl.store(y + row, total)


IN_LOOP = {
    "sum": lambda first, tiles: first + tiles.sum((1, 2)),
    "max": lambda first, tiles: tiles.amax((1, 2)).clamp(min=first),
    "sum_of_max": lambda first, tiles: first + tiles.amax(2).sum(1),
    "max_of_sum": lambda first, tiles: tiles.sum(2).amax(1).clamp(min=first),
}


@cases("op", IN_LOOP)
def test_reduction_moves_out_of_a_loop_only_with_its_own_operator(gpu, op):
    values, y = inputs.small_integers(32, 4, 128), gpu.output(32)
    launch(gpu, sum_in_loop, gpu.input(values), y, 4, FIRST=3.0, OP=op)
    assert_exact(y, IN_LOOP[op](3, values))


def test_product_and_sum_are_not_fused_when_that_is_turned_off(gpu):
    a, b = inputs.normal(2, 512)
    kernel = kernel_of(
        "a, b, c, y",
        "i = tl.arange(0, 512)",
        "tl.store(y + i, tl.load(a + i) * tl.load(b + i) - tl.load(c + i))",
    )
    y = gpu.output(512)
    launch(gpu, kernel, *map(gpu.input, (a, b, a * b)), y, enable_fp_fusion=False)
    assert_exact(y, torch.zeros(512))
