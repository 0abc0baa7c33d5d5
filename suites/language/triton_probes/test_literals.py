"""A literal keeps its value, and what the compiler folds is what the GPU would have computed."""

import math

import torch
from torch import bfloat16, float16, float32, float64, int8, int32, int64, uint8, uint32, uint64

from kernelgate.suites.language.triton_probes.templates import elementwise
from kernelgate.suites.language.triton_probes.values import float_edges, integer_edges, truncated
from kernelgate.testing import assert_exact, cases

LITERALS = [
    *((int8, -128), (uint8, 255), (int32, -(2**31)), (uint32, 2**32 - 1)),
    *((int64, 2**31), (int64, 2**53 + 1), (int64, -(2**63)), (uint64, 2**64 - 1)),
    *((float16, 0.1), (float16, 65504.0), (float16, 2.0**-24), (float16, -math.inf)),
    *((bfloat16, 0.1), (bfloat16, 3e38), (bfloat16, 1e-3), (bfloat16, math.inf)),
    *((float32, 0.1), (float32, 16777217.0), (float32, 1e-40), (float32, math.nan)),
    *((float64, 0.1), (float64, 1e300), (float64, 5e-324), (float64, 1 + 2.0**-52)),
]
FORMS = {"full": "tl.full(a.shape, {}, result)", "operand": "a + {}"}


def text(value):
    return repr(value) if math.isfinite(value) else f"float('{value}')"


@cases("form", FORMS)
@cases("dtype, value", LITERALS)
def test_literal_keeps_its_value(gpu, dtype, value, form):
    zero = torch.zeros(1, dtype=dtype)
    got = elementwise(gpu, FORMS[form].format(text(value)), zero, dtype=dtype)
    assert_exact(got, torch.tensor([value], dtype=dtype))


@cases("value", [1e-8, 1.2345e-5])
def test_small_bfloat16_literal_keeps_its_value(gpu, value):
    """Six decimal places, as C prints a float by default, do not hold these."""
    got = elementwise(gpu, f"a + {value}", torch.zeros(1, dtype=bfloat16), dtype=bfloat16)
    assert_exact(got, torch.tensor([value], dtype=bfloat16))


@cases("divisor", [3, 4, -4, 7, 1000, 2**30])
@cases("dtype", [int32, int64])
def test_division_by_a_constant(gpu, dtype, divisor):
    """The compiler uses shifts and products, which must still round towards zero."""
    edges = integer_edges(dtype)
    got = elementwise(
        gpu, f"(a // {divisor}) ^ (a % {divisor})", torch.tensor(edges, dtype=dtype), dtype=dtype
    )
    want = [truncated(a, divisor) ^ (a - divisor * truncated(a, divisor)) for a in edges]
    assert_exact(got, torch.tensor(want))


def tensor(value, dtype="int32"):
    return f"tl.full(a.shape, {value}, tl.{dtype})"


#: Constants divide as in Python, and tensors as in C, even when their values are known.
FOLDED = {
    "constant_quotient": ("a + (-7 // 2)", -4),
    "constant_remainder": ("a + (-7 % 2)", 1),
    "tensor_quotient": (f"{tensor(-7)} // 2", -3),
    "tensor_remainder": (f"{tensor(-7)} % 2", -1),
    "float_remainder": (f"{tensor(-7.5, 'float32')} % 2.0", -1.5),
    "signed_shift": (f"{tensor(-8)} >> 1", -4),
    "unsigned_shift": (f"{tensor(2**31, 'uint32')} >> 1", 2**30),
    "unsigned_order": (f"{tensor(2**31, 'uint32')} > 1", 1),
    "unsigned_wrap": (f"{tensor(200, 'uint8')} + 100", 44),
    "narrowed": (f"{tensor(200)}.to(tl.int8)", -56),
    "zero_extended": (f"{tensor(200, 'uint8')}.to(tl.int32)", 200),
    "truncated": (f"{tensor(-2.75, 'float32')}.to(tl.int32)", -2),
    "half_absorbs": (f"{tensor(2048.0, 'float16')} + 1.0", 2048),
    "even_is_true": (f"{tensor(2)}.to(tl.int1)", 1),
    "ceiling_quotient": ("tl.cdiv(a + 7, 2)", 4),
}


@cases("name", FOLDED)
def test_constants_fold_by_their_types(gpu, name):
    expression, want = FOLDED[name]
    got = elementwise(gpu, expression, torch.zeros(1, dtype=int32), dtype=float64)
    assert_exact(got, torch.tensor([want], dtype=float64), name)


#: Each would simplify if floats were real numbers. The text is both the kernel and the reference.
NO_IDENTITIES = {
    "times_zero": "a * 0.0",
    "minus_itself": "a - a",
    "equals_itself": "a == a",
    "added_and_taken": "(a + 1024.0) - 1024.0",
    "not_less": "~(a < 1.0)",
    "either_side": "(a < 1.0) | (a >= 1.0)",
}


@cases("dtype", [float16, float32])
@cases("name", NO_IDENTITIES)
def test_floats_are_not_simplified_as_reals(gpu, name, dtype):
    a = torch.tensor(float_edges(dtype), dtype=dtype)
    got = elementwise(gpu, NO_IDENTITIES[name], a, dtype=dtype)
    assert_exact(got, eval(NO_IDENTITIES[name], {"a": a}), name)
