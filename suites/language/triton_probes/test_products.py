"""`tl.dot` in every type. Small integers make it exact in any order, and in TF32 and FP8 too."""

import torch
import triton
import triton.language as tl
from torch import bfloat16, float16, float32, float64, int8, int32

from kernelgate.fixtures.pairwise import pairwise
from kernelgate.fixtures.triton_launching import launch
from kernelgate.suites.language.triton_probes.values import FLOAT8
from kernelgate.testing import Reference, assert_close, assert_exact, bounds, cases, inputs, mutants

TYPES = (float16, bfloat16, float32, float64, int8, *FLOAT8)
#: Hopper multiplies by warps below 64 rows, and by groups of four warps from there on.
SHAPES = {"16x16x32": (16, 16, 32), "32x64x32": (32, 64, 32), "64x32x64": (64, 32, 64)}
SHAPES |= {"128x64x32": (128, 64, 32)}


@triton.jit
def offsets(ROWS: tl.constexpr, COLS: tl.constexpr):
    return tl.arange(0, ROWS)[:, None] * COLS + tl.arange(0, COLS)[None, :]


@triton.jit
def operand(x, ROWS: tl.constexpr, COLS: tl.constexpr, TRANSPOSED: tl.constexpr):
    return tl.load(x + offsets(COLS, ROWS)).T if TRANSPOSED else tl.load(x + offsets(ROWS, COLS))


@triton.jit
def product(
    a,
    b,
    c,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    TRANSPOSED: tl.constexpr,
    PRECISION: tl.constexpr,
):
    left = operand(a, M, K, TRANSPOSED == "a" or TRANSPOSED == "both")
    right = operand(b, K, N, TRANSPOSED == "b" or TRANSPOSED == "both")
    total = tl.dot(left, right, input_precision=PRECISION, out_dtype=c.dtype.element_ty)
    tl.store(c + offsets(M, N), total)


def multiplied(gpu, a, b, *, transposed="none", precision=None, warps=4, dtype=None):
    (m, k), n = a.shape, b.shape[1]
    c = gpu.output(m, n, dtype=dtype or {int8: int32, float64: float64}.get(a.dtype, float32))
    stored = (
        gpu.input((each.T if transposed in (name, "both") else each).contiguous())
        for name, each in (("a", a), ("b", b))
    )
    settings = {"TRANSPOSED": transposed, "PRECISION": precision, "num_warps": warps}
    launch(gpu, product, *stored, c, M=m, N=n, K=k, **settings)
    return c


def integers(shape, left, right):
    m, n, k = SHAPES[shape]
    return inputs.small_integers(m, k, dtype=left), inputs.small_integers(k, n, dtype=right)


@cases(
    "dtype, shape, transposed, warps", pairwise(TYPES, SHAPES, ("none", "a", "b", "both"), (4, 8))
)
def test_product(gpu, dtype, shape, transposed, warps):
    a, b = integers(shape, dtype, dtype)
    got = multiplied(gpu, a, b, transposed=transposed, warps=warps)
    assert_exact(got, a.double() @ b.double())


@cases("shape", ["16x16x32", "64x32x64"])
@cases("left, right, result", [(*FLOAT8, float32), (*FLOAT8[::-1], float32), (float16,) * 3])
def test_product_of_other_types(gpu, left, right, result, shape):
    """No partial sum exceeds 1024, so float16 holds each."""
    a, b = integers(shape, left, right)
    assert_exact(multiplied(gpu, a, b, dtype=result), a.double() @ b.double())


def check_full_precision(gpu, a, b, mutant=None):
    precision = "tf32" if mutant == "tf32_for_ieee" else "ieee"
    assert_close(multiplied(gpu, a, b, precision=precision), bounds.matmul(a, b))


@mutants(tf32_for_ieee="wrong")
def test_ieee_product_keeps_every_bit(gpu, mutant):
    check_full_precision(gpu, *inputs.normal(2, 32, 32), mutant)


#: The relative error of one product. TF32 cuts each factor to 11 bits. `tf32x3` splits each into
#: 11 bits and a rest, cuts the rest likewise, and drops the product of the two rests.
PRODUCT_ERRORS = {"tf32": (1 + 2.0**-10) ** 2 - 1, "tf32x3": 4 * 2.0**-20}


@cases("size", [32, 64])
@cases("precision", PRODUCT_ERRORS)
def test_tf32_product_loses_only_what_it_may(gpu, precision, size):
    a, b = inputs.normal(2, size, size)
    # With three products for each pair of factors, the sum has three times as many terms.
    terms = 3 if precision == "tf32x3" else 1
    summed = bounds.matmul(a.repeat(1, terms), b.double().repeat(terms, 1) / terms)
    cut = PRODUCT_ERRORS[precision] * (a.double().abs() @ b.double().abs())
    # Cutting is biased towards zero, so its errors do not count as independent.
    want = Reference(summed.value, summed.bound + cut, summed.spread + cut)
    assert_close(multiplied(gpu, a, b, precision=precision), want)


@cases("size", [32, 64])
@cases("dtype", [float16, bfloat16])
def test_halves_accumulate_in_float32(gpu, dtype, size):
    a, b = inputs.normal(2, size, size, dtype=dtype)
    assert_close(multiplied(gpu, a, b), bounds.matmul(a, b))


@triton.jit
def after_product(a, b, c, y, SIZE: tl.constexpr, FORM: tl.constexpr):
    at = offsets(SIZE, SIZE)
    left, right, third = tl.load(a + at), tl.load(b + at), tl.load(c + at)
    first = tl.dot(left, right)
    small = (first.to(tl.int32) % 5).to(third.dtype)
    if FORM == "as_left":
        result = tl.dot(small, third)
    elif FORM == "as_right":
        result = tl.dot(third, small)
    elif FORM == "as_transposed":
        result = tl.dot(small.T, third)
    elif FORM == "as_accumulator":
        result = tl.dot(third, left, first, out_dtype=first.dtype)
    elif FORM == "row_max":
        result = first - tl.max(first, 1)[:, None]
    elif FORM == "column_sum":
        result = first - tl.sum(first, 0)[None, :]
    else:
        result = tl.cumsum(first, 1)
    tl.store(y + at, result)


AFTER = {
    "as_left": lambda first, a, c: first.fmod(5) @ c,
    "as_right": lambda first, a, c: c @ first.fmod(5),
    "as_transposed": lambda first, a, c: first.fmod(5).T @ c,
    "as_accumulator": lambda first, a, c: first + c @ a,
    "row_max": lambda first, a, c: first - first.amax(1, keepdim=True),
    "column_sum": lambda first, a, c: first - first.sum(0),
    "running_sum": lambda first, a, c: first.cumsum(1),
}


@cases("dtype, size", [(float16, 32), (bfloat16, 64), (float32, 64), (int8, 64)])
@cases("form", AFTER)
def test_product_is_used_in_its_own_layout(gpu, form, dtype, size):
    values, y = inputs.small_integers(3, size, size, dtype=dtype), gpu.output(size, size)
    launch(gpu, after_product, *map(gpu.input, values), y, SIZE=size, FORM=form)
    a, b, c = values.double()
    assert_exact(y, AFTER[form](a @ b, a, c))


@triton.jit
def batched(a, b, c, BATCH: tl.constexpr):
    at = tl.arange(0, BATCH)[:, None, None] * 1024 + offsets(32, 32)[None, :, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))


@cases("dtype, batch", [(float16, 1), (float16, 8), (float32, 2), (int8, 4)])
def test_batched_product(gpu, dtype, batch):
    a, b = inputs.small_integers(2, batch, 32, 32, dtype=dtype)
    c = gpu.output(batch, 32, 32)
    launch(gpu, batched, gpu.input(a), gpu.input(b), c, BATCH=batch)
    assert_exact(c, a.double() @ b.double())


@triton.jit
def scaled_product(a, scales, b, c, FORMAT: tl.constexpr):
    left, right = tl.load(a + offsets(64, 64)), tl.load(b + offsets(64, 64))
    total = tl.dot_scaled(left, tl.load(scales + offsets(64, 2)), FORMAT, right, None, "bf16")
    tl.store(c + offsets(64, 64), total)


@cases("name, dtype", zip(("e4m3", "e5m2"), FLOAT8, strict=True))
def test_each_32_factors_have_their_own_scale(gpu, name, dtype):
    a, b = (inputs.small_integers(64, 64, dtype=each) for each in (dtype, bfloat16))
    powers, c = torch.randint(-2, 3, (64, 2)), gpu.output(64, 64)
    given = map(gpu.input, (a.view(torch.uint8), (127 + powers).byte(), b))
    launch(gpu, scaled_product, *given, c, FORMAT=name)
    assert_exact(c, (a.double() * 2.0 ** powers.repeat_interleave(32, 1)) @ b.double())
