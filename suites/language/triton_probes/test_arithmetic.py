"""Each operator on every pair of a type's edge values, and each function within its bound."""

import itertools
import operator

import torch
from torch import float32, float64

from kernelgate.suites.language.triton_probes.templates import elementwise
from kernelgate.suites.language.triton_probes.values import (
    FLOATS,
    INTEGERS,
    fits,
    float_edges,
    integer_edges,
    truncated,
    wrapped,
)
from kernelgate.testing import Reference, assert_close, assert_exact, cases, inputs

ORDER = "(a < b).to(tl.int32) + 2 * (a <= b).to(tl.int32) + 4 * (a > b).to(tl.int32)"
EQUALITY = "(a == b).to(tl.int32) + 2 * (a != b).to(tl.int32) + 4 * (a >= b).to(tl.int32)"
COMPARISONS = {
    "order": (ORDER, lambda a, b: (a < b) + 2 * (a <= b) + 4 * (a > b)),
    "equality": (EQUALITY, lambda a, b: (a == b) + 2 * (a != b) + 4 * (a >= b)),
}
ON_INTEGERS = {
    "add": ("a + b", operator.add),
    "sub": ("a - b", operator.sub),
    "mul": ("a * b", operator.mul),
    "div": ("a // b", truncated),
    "mod": ("a % b", lambda a, b: a - b * truncated(a, b)),
    "and": ("a & b", operator.and_),
    "or": ("a | b", operator.or_),
    "xor": ("a ^ b", operator.xor),
    "shl": ("a << b", operator.lshift),
    "shr": ("a >> b", operator.rshift),
    "minimum": ("tl.minimum(a, b)", min),
    "maximum": ("tl.maximum(a, b)", max),
    "neg": ("-a", lambda a, b: -a),
    "abs": ("tl.abs(a)", lambda a, b: abs(a)),
    "invert": ("~a", lambda a, b: ~a),
    "where": ("tl.where((b & 1) == 1, a, b)", lambda a, b: a if b & 1 else b),
    **COMPARISONS,
}
ALL_NAN = "propagate_nan=tl.PropagateNan.ALL"
ON_FLOATS = {
    "add": ("a + b", operator.add),
    "sub": ("a - b", operator.sub),
    "mul": ("a * b", operator.mul),
    "neg": ("-a", lambda a, b: -a),
    "abs": ("tl.abs(a)", lambda a, b: a.abs()),
    "minimum": ("tl.minimum(a, b)", torch.fmin),
    "maximum": ("tl.maximum(a, b)", torch.fmax),
    "minimum_with_nan": (f"tl.minimum(a, b, {ALL_NAN})", torch.minimum),
    "maximum_with_nan": (f"tl.maximum(a, b, {ALL_NAN})", torch.maximum),
    "clamp": (f"tl.clamp(a, -1.5, 2.5, {ALL_NAN})", lambda a, b: a.clamp(-1.5, 2.5)),
    "clamp_both_ways": (f"tl.clamp(a, -2.5, 2.5, {ALL_NAN})", lambda a, b: a.clamp(-2.5, 2.5)),
    **COMPARISONS,
}
#: The operators that Triton has for these types alone.
ON_WIDE_FLOATS = {
    ("floor", float32): ("tl.floor(a)", lambda a, b: a.floor()),
    ("floor", float64): ("tl.floor(a)", lambda a, b: a.floor()),
    ("ceil", float32): ("tl.ceil(a)", lambda a, b: a.ceil()),
    ("ceil", float64): ("tl.ceil(a)", lambda a, b: a.ceil()),
    ("div_rn", float32): ("tl.div_rn(a, b)", operator.truediv),
    ("div", float64): ("a / b", operator.truediv),
    ("sqrt_rn", float32): ("tl.sqrt_rn(a)", lambda a, b: a.double().sqrt().float()),
}
FLOAT_OPERATORS = {
    **{(name, dtype): each for name, each in ON_FLOATS.items() for dtype in FLOATS},
    **ON_WIDE_FLOATS,
}


def is_defined(name, a, b, dtype):
    """A signed result must fit its type. An unsigned one wraps."""
    if name in ("div", "mod"):
        return b != 0 and fits(truncated(a, b), dtype)
    if name in ("shl", "shr") and not 0 <= b < torch.iinfo(dtype).bits:
        return False
    return not dtype.is_signed or fits(ON_INTEGERS[name][1](a, b), dtype)


@cases("name, dtype", [(op, t) for n, op in enumerate(ON_INTEGERS) for t in INTEGERS[n % 2 :: 2]])
def test_integer_operator(gpu, name, dtype):
    expression, function = ON_INTEGERS[name]
    edges = integer_edges(dtype)
    pairs = [pair for pair in itertools.product(edges, edges) if is_defined(name, *pair, dtype)]
    a, b = (torch.tensor(each, dtype=dtype) for each in zip(*pairs, strict=True))
    want = torch.tensor([wrapped(function(*pair), dtype) for pair in pairs], dtype=dtype)
    assert_exact(elementwise(gpu, expression, a, b, dtype=dtype), want, name)


@cases("dtype", [torch.uint32, torch.uint64])
def test_high_half_of_a_product(gpu, dtype):
    pairs = list(itertools.product(integer_edges(dtype), repeat=2))
    a, b = (torch.tensor(each, dtype=dtype) for each in zip(*pairs, strict=True))
    want = torch.tensor([x * y >> 8 * dtype.itemsize for x, y in pairs], dtype=dtype)
    assert_exact(elementwise(gpu, "tl.umulhi(a, b)", a, b, dtype=dtype), want)


@cases("name, dtype", FLOAT_OPERATORS)
def test_float_operator(gpu, name, dtype):
    """A subnormal result is left out, since the GPU's library may flush it to zero."""
    expression, function = FLOAT_OPERATORS[name, dtype]
    edges = torch.tensor(float_edges(dtype), dtype=dtype)
    a, b = torch.cartesian_prod(edges, edges).unbind(1)
    size = function(a.double(), b.double()).abs()
    judged = ~((size > 0) & (size < torch.finfo(dtype).smallest_normal))
    a, b = a[judged], b[judged]
    assert_exact(elementwise(gpu, expression, a, b, dtype=dtype), function(a, b), name)


def test_fma_rounds_once(gpu):
    """The result is the product's rounding error, which a separate product would lose."""
    a, b = inputs.normal(2, 512)
    got = elementwise(gpu, "tl.fma(a, b, c)", a, b, -(a * b), dtype=float32)
    assert_exact(got, a.double() * b.double() - (a * b).double())


FUNCTIONS = ("exp", "exp2", "log", "log2", "sin", "cos", "erf", "sqrt", "rsqrt")


@cases("name, dtype", itertools.product(FUNCTIONS, (float32, float64)))
def test_function_is_within_two_ulp(gpu, name, dtype):
    """CUDA states at most 2 ulp for each, and 1.173 more for each unit of a fast `exp`'s argument.

    In float64, torch's own result may be off by one more.
    """
    a = 4 * inputs.normal(512, dtype=dtype)
    a = a.abs() + 2**-10 if name.startswith("log") or name.endswith("sqrt") else a
    want = getattr(torch, name)(a.double())
    ulp = 3 if dtype is float64 else 2 + 1.173 * a.double().abs() * (name == "exp")
    bound = ulp * torch.finfo(dtype).eps * want.abs()
    got = elementwise(gpu, f"tl.{name}(a)", a, dtype=dtype)
    assert_close(got, Reference(want, bound, bound), name)
