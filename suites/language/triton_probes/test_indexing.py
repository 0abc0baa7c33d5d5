"""Index arithmetic, from which the compiler deduces alignment, runs of addresses and equal masks.

A deduction that is too bold gives a misaligned vector, or a neighbour's value or mask.
"""

import torch
import triton
import triton.language as tl

from kernelgate.fixtures.triton_launching import launch
from kernelgate.suites.language.triton_probes.templates import kernel_of
from kernelgate.testing import assert_exact, cases

SIZE = 8192
#: Of `i`, which counts from 0, and the argument `n`, which is 48. No operand is negative.
INDICES = {
    "shifted": "i + 2",
    "reversed": "1023 - i",
    "sum_of_runs": "i + i",
    "difference": "(2 * i + 4) - i",
    "times_six": "i * 6",
    "square": "(i % 32) * (i % 32)",
    "quotient": "i // 4",
    "shifted_quotient": "(i + 2) // 4",
    "quotient_by_six": "i // 6 * 4",
    "quotient_by_runs": "(4 * i) // (1 + i // 16)",
    "remainder": "i % 8",
    "shifted_remainder": "(i + 2) % 8",
    "remainder_by_six": "i % 6",
    "remainder_by_argument": "i % n",
    "remainder_of_multiples": "(4 * i) % 6",
    "quotient_and_remainder": "i // 6 * 8 + i % 6",
    "and": "i & 30",
    "or": "(4 * i) | 1",
    "or_of_runs": "i | 2",
    "xor": "i ^ 1",
    "swizzled": "i ^ (i // 8 % 8)",
    "left_by_runs": "(i % 64) << (i // 16 % 3)",
    "right": "(8 * i) >> 2",
    "right_by_runs": "(8 * i) >> (i // 16 % 4)",
    "minimum": "tl.minimum(i, 0 * i + 42)",
    "maximum": "tl.maximum(i, 0 * i + 6)",
    "where": "tl.where(i < 6, i, i + 16)",
    "where_by_argument": "tl.where(i < n, 4 * i, 4 * i + 1)",
}
MASKS = {
    "less": "i < n",
    "at_most": "i <= n",
    "greater": "i > n",
    "at_least": "i >= n",
    "mirrored": "n >= i",
    "unequal": "i != n",
    "shifted": "i + 1 < n",
    "falling": "n - i > 0",
    "remainder": "i % 16 < 6",
    "quotient": "(i + 2) // 16 == 3",
}


def computed(expression, count):
    """torch has the same operators, and the three functions under the same names."""
    return eval(expression, {"i": torch.arange(count), "n": 48, "tl": torch})


@cases("name", INDICES)
def test_elements_at_computed_indices(gpu, name):
    store = f"tl.store(y + i, tl.load(x + ({INDICES[name]})))"
    x, y = gpu.input(torch.arange(float(SIZE))), gpu.output(512)
    launch(gpu, kernel_of("x, y, n", "i = tl.arange(0, 512)", store), x, y, 48)
    assert_exact(y, computed(INDICES[name], 512))


@cases("name", INDICES)
def test_rows_at_computed_starts(gpu, name):
    lines = (
        "i, j = tl.arange(0, 64), tl.arange(0, 8)[None, :]",
        f"tl.store(y + i[:, None] * 8 + j, tl.load(x + (({INDICES[name]})[:, None] + j)))",
    )
    x, y = gpu.input(torch.arange(float(SIZE))), gpu.output(64, 8)
    launch(gpu, kernel_of("x, y, n", *lines), x, y, 48)
    assert_exact(y, computed(INDICES[name], 64)[:, None] + torch.arange(8))


@cases("name", MASKS)
def test_computed_mask(gpu, name):
    store = f"tl.store(y + i, tl.load(x + i, {MASKS[name]}, -1.0))"
    x, y = gpu.input(torch.arange(512.0)), gpu.output(512)
    launch(gpu, kernel_of("x, y, n", "i = tl.arange(0, 512)", store), x, y, 48)
    assert_exact(y, torch.where(computed(MASKS[name], 512), torch.arange(512), -1))


@triton.jit
def rows_at_remainders(x, y, LEAST: tl.constexpr, RUN: tl.constexpr):
    row, col = tl.arange(0, 64), tl.arange(0, 8)[None, :]
    start = row % (LEAST << (row // RUN))
    tl.store(y + row[:, None] * 8 + col, tl.load(x + (start[:, None] + col)))


@cases("least, run", [(1, 32), (3, 32), (2, 16), (4, 32), (4, 64)])
def test_rows_at_a_remainder_by_a_varying_divisor(gpu, least, run):
    """The divisor is a multiple of `least`, and equal for `run` rows. The remainder is neither."""
    x, y, row = gpu.input(torch.arange(32.0)), gpu.output(64, 8), torch.arange(64)
    launch(gpu, rows_at_remainders, x, y, LEAST=least, RUN=run)
    assert_exact(y, (row % (least << (row // run)))[:, None] + torch.arange(8))


@triton.jit
def around_zero(x, y, first, REMAINDER: tl.constexpr):
    i = tl.arange(0, 512)
    index = (first + i) % 16 if REMAINDER else (first + i) // 16
    tl.store(y + i, tl.load(x + 64 + index))


@cases("first", [0, -255, -256])
@cases("op", ["quotient", "remainder"])
def test_index_from_a_negative_dividend(gpu, op, first):
    """Below zero, equal quotients start one past each multiple of the divisor."""
    x, y, i = gpu.input(torch.arange(128.0)), gpu.output(512), first + torch.arange(512)
    launch(gpu, around_zero, x, y, first, REMAINDER=op == "remainder")
    assert_exact(y, 64 + (i.fmod(16) if op == "remainder" else i.div(16, rounding_mode="trunc")))


@triton.jit
def far_and_back(x, y, far):
    i = tl.arange(0, 512)
    tl.store(y + i, tl.load(x + far + far + i - far - far))


@cases("far", [2**30, -(2**30) - 16, 2**31, 2**40 + 1])
def test_pointer_steps_add_up_in_64_bits(gpu, far):
    x, y = gpu.input(torch.arange(512.0)), gpu.output(512)
    launch(gpu, far_and_back, x, y, far)
    assert_exact(y, torch.arange(512))
