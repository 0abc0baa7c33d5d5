"""The exact result of each operator, or `Undefined` where two correct compilers might differ.

Integers are held as int64, with a uint64 as its bits, and floats as float64. Only a cast may round.
Every other float result must be exact, so that contraction into an FMA cannot change it. NaNs,
infinities and subnormals are never operands, and no result depends on the sign of a zero.
"""

import operator
from collections.abc import Callable

import torch
from torch import Tensor

from kernelgate.fuzz.dtypes import BOOL, FLOAT8, FORMATS, SIGNED, UNSIGNED, bits, limits

Binary = Callable[[Tensor, Tensor], Tensor]

COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
DIVISIONS = ("floordiv", "floormod", "truncdiv", "truncmod", "mod", "ceildiv")
#: The operators whose operands may be written with two types.
PROMOTING = ("add", "sub", "mul", "and", "or", "xor", *COMPARISONS)
SHIFTS = ("shl", "shr")
BIT_COUNTS = ("popcount", "clz")
UNARY = ("neg", "abs", "invert", "floor", "ceil", "round", "trunc", "sqrt", *BIT_COUNTS)
#: Each is two operators, applied from the left.
TERNARY = {
    **{"fma": ("mul", "add"), "clamp": ("max", "min")},
    **{"min3": ("min", "min"), "max3": ("max", "max")},
}

_TOP_BIT = -(2**63)
_BITWISE: dict[str, Binary] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


class Undefined(Exception):
    """The program has no single right answer, and must not be run."""


def require(condition: Tensor | bool, what: str) -> None:
    if not (condition if isinstance(condition, bool) else condition.all()):
        raise Undefined(what)


def apply(op: str, dtype: str, *operands: Tensor, wraps: bool = False) -> Tensor:
    """`dtype` is the type of the operands."""
    if op in COMPARISONS:
        compare: Binary = getattr(operator, op)
        return compare(*(ordered(each, dtype) for each in operands))
    if op in ("min", "max"):
        a, b = operands
        return torch.where((ordered(a, dtype) < ordered(b, dtype)) == (op == "min"), a, b)
    if op in TERNARY:
        (first, second), (a, b, c) = TERNARY[op], operands
        require(op != "clamp" or apply("le", dtype, b, c), "bounds in the wrong order")
        return apply(second, dtype, apply(first, dtype, a, b, wraps=wraps), c, wraps=wraps)
    if op == "not":
        return ~operands[0]
    if op in BIT_COUNTS:
        return _counted(op, dtype, *operands)
    if op in _BITWISE:
        return _BITWISE[op](*operands)
    if dtype in FORMATS:
        return exact(_float(op, *operands), dtype)
    return _integer(op, dtype, wraps and dtype in UNSIGNED, *operands)


def ordered(x: Tensor, dtype: str) -> Tensor:
    """Values that compare as those of the type do. Applied twice, this gives `x` again."""
    return x ^ _TOP_BIT if dtype == "uint64" else x


def wrapped(x: Tensor, dtype: str) -> Tensor:
    least, most = limits(dtype)
    return x if bits(dtype) == 64 else (x - least & most - least) + least


def exact(x: Tensor, dtype: str) -> Tensor:
    require(rounded(x, dtype) == x, "an inexact result")
    return x


def rounded(x: Tensor, dtype: str) -> Tensor:
    """To the nearest number of the type, with ties to even."""
    precision, least, most = FORMATS[dtype]
    if dtype != "float64":
        # Drops the low bits of the significand; a carry moves into the exponent by itself.
        spare, word = 53 - precision, x.view(torch.int64)
        word = word + ((1 << spare - 1) - 1) + (word >> spare & 1)
        result = (word >> spare << spare).view(torch.float64)
    else:
        result = x
    require((x == 0) | ((x.abs() >= least) & (result.abs() <= most)), "a float out of range")
    return result


def cast(x: Tensor, source: str, dtype: str) -> Tensor:
    if source == BOOL:
        return x.double() if dtype in FORMATS else x.long()
    if dtype not in FORMATS:
        if source not in FORMATS:
            return wrapped(x, dtype)
        require(_fits(x, dtype), "a float out of the integer's range")
        return x.long()
    if source not in FORMATS:
        require((x.double().abs() < 2**53) & _is_plain(x, source), "an integer too wide")
    result = rounded(x := x.double(), dtype)
    # Hardware lacks some direct conversions, so the value must not depend on a step between.
    for step in ("float32", "float16")[: (dtype != "float64") + (dtype in FLOAT8)]:
        require(rounded(rounded(x, step), dtype) == result, "a cast that may round twice")
    return result


def bitcast(x: Tensor, source: str, dtype: str) -> Tensor:
    """Between a float and the signed integer of its width."""
    result = x.to(getattr(torch, source)).view(getattr(torch, dtype))
    if dtype in FORMATS:
        return exact(result.double(), dtype)
    require(x != 0, "the sign of a zero")
    return result.long()


def require_any_order(terms: Tensor, magnitude: Tensor, dtype: str, spare_bits: int = 0) -> None:
    """Require an exact sum in any order. The terms' absolute values add up to `magnitude`."""
    if dtype not in FORMATS:
        require(_is_plain(terms, dtype), "an overflow")
        return require(_fits(magnitude, dtype), "an overflow")
    for unit in (1, 4, 256):
        if not (terms * unit).frac().any():
            room = 2 ** (FORMATS[dtype][0] - spare_bits)
            return require(magnitude * unit < room, "a sum that depends on its order")
    raise Undefined("a sum that depends on its order")


def _is_plain(x: Tensor, dtype: str) -> Tensor | bool:
    """Whether the int64 that holds each value is that value."""
    return x >= 0 if dtype == "uint64" else True


def _fits(x: Tensor, dtype: str) -> Tensor:
    """For 64 bits this leaves a margin, since `x` is a float64."""
    least, most = limits(dtype)
    return (x >= max(least, -(2.0**62))) & (x <= min(most, 2.0**62))


def _counted(op: str, dtype: str, a: Tensor) -> Tensor:
    places = torch.arange(bits(dtype))
    ones = a[..., None] >> places & 1
    return ones.sum(-1) if op == "popcount" else bits(dtype) - (ones * (places + 1)).amax(-1)


def _float(op: str, a: Tensor, b: Tensor | None = None) -> Tensor:
    if b is None:
        result: Tensor = getattr(torch, op)(a)
        require(op != "sqrt" or _float("mul", result, result) == a, "an inexact result")
        return result
    if op == "copysign":
        require(b != 0, "the sign of a zero")
        return a.copysign(b)
    if op == "power":
        require((b >= 0) & (b <= 3) & (a == rounded(a, "float16")), "an inexact result")
        return a**b
    if op in ("div", "fmod"):
        # Division may be approximate, but not by a small power of two.
        require((b.abs().frexp()[0] == 0.5) & (b.abs().log2().abs() < 8), "an inexact divisor")
        require(op == "div" or a.abs() < 1024, "an inexact result")
        return a / b if op == "div" else a.fmod(b)
    if op == "mul":
        return exact(a, "float32") * exact(b, "float32")  # Then float64 holds the product.
    b = -b if op == "sub" else b
    total = a + b
    require((total - a == b) & (total - b == a), "an inexact result")
    return total


def _integer(op: str, dtype: str, wraps: bool, a: Tensor, b: Tensor | None = None) -> Tensor:
    if b is None:
        if op == "invert":
            return wrapped(~a, dtype)
        if dtype in SIGNED:
            require(a != limits(dtype)[0], "an overflow")
            return a.abs() if op == "abs" else -a
        require(op == "abs", "an overflow")
        return a
    if op in DIVISIONS:
        if op in ("mod", "ceildiv") or dtype in UNSIGNED:
            require(b > 0, "a divisor that is not positive")
        require((b > 0) | ((b < 0) & (a != limits(dtype)[0])), "a divisor of zero, or an overflow")
        if op == "ceildiv":
            require(a >= 0, "a negative dividend")
            return (_integer("add", dtype, False, a, b) - 1) // b
        require(a >= 0 if op == "mod" else _is_plain(a, dtype), "a negative dividend")
        quotient = torch.div(a, b, rounding_mode="trunc" if "trunc" in op else "floor")
        return quotient if "div" in op else a - quotient * b
    if op == "mulhi":  # Of 32 bits, so that int64 has all the bits of the product.
        return wrapped(a * b >> 32, dtype)
    if op in SHIFTS:
        require((b >= 0) & (b < min(bits(dtype), 63)), "a shift out of range")
        if op == "shr":
            return a >> b & ~(_TOP_BIT >> b << 1) if dtype == "uint64" else a >> b
        require(wraps or a >= 0, "a left shift of a negative number")
        op, b = "mul", torch.ones_like(b) << b
    combine: Binary = getattr(operator, op)
    if not wraps:
        plain = _is_plain(a, dtype) & _is_plain(b, dtype)
        require(_fits(combine(a.double(), b.double()), dtype) & plain, "an overflow")
        require(dtype in SIGNED or combine(a, b) >= 0, "an overflow")
    return wrapped(combine(a, b), dtype)
