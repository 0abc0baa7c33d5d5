"""References with error bounds, built up step by step. docs/bounds.md derives them."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from kernelgate.checks.values import elements


@dataclass(frozen=True)
class Reference:
    """A float64 answer, and how far correct rounding can take each element from it.

    A complex answer is complex128, and its bound and spread are distances in the complex plane.
    """

    value: Tensor
    #: The worst case, in which every rounding error falls the same way.
    bound: Tensor
    #: The same errors added as independent ones, by root sum of squares.
    spread: Tensor


def unit(dtype: torch.dtype) -> float:
    """The largest relative error of rounding to nearest."""
    return torch.finfo(dtype).eps / 2


def underflow(dtype: torch.dtype) -> float:
    """The largest absolute error of rounding a subnormal number."""
    return torch.finfo(dtype).smallest_normal * unit(dtype)


def exact(values: Tensor | Reference) -> Reference:
    """Values that carry no error. A Reference is returned as it is."""
    if isinstance(values, Reference):
        return values
    real, rest, imaginary = elements.parts(values)
    if rest.any():
        raise ValueError("float64 cannot hold these integers: use assert_exact, or pass .double()")
    value = torch.complex(real, imaginary) if values.is_complex() else real
    return Reference(value, torch.zeros_like(real), torch.zeros_like(real))


def rounded(values: Tensor | Reference, dtype: torch.dtype) -> Reference:
    """The reference after one rounding to `dtype`, within its range."""
    before = exact(values)
    error = unit(dtype) * before.value.abs() + underflow(dtype) * _in_each_part(before.value)
    bound = before.bound * (1 + unit(dtype)) + error
    return Reference(before.value, bound, before.spread.hypot(error))


def scaled(values: Tensor | Reference, factor: Tensor) -> Reference:
    """The reference after a multiplication in fp32 by a factor that carries no error."""
    before, by = exact(values), exact(factor).value
    product = Reference(before.value * by, before.bound * by.abs(), before.spread * by.abs())
    # Two complex numbers take four products and two sums, which err by under three roundings.
    for _ in range(3 if before.value.is_complex() and by.is_complex() else 1):
        product = rounded(product, torch.float32)
    return product


def shifted(values: Tensor | Reference, term: Tensor) -> Reference:
    """The reference after an addition in fp32 of a term that carries no error."""
    before = exact(values)
    total = Reference(before.value + exact(term).value, before.bound, before.spread)
    return rounded(total, torch.float32)


def summed(
    terms: Tensor | Reference, dim: int, accumulate: torch.dtype = torch.float32
) -> Reference:
    """A sum along `dim`, in any order."""
    each = exact(terms)
    inherited = Reference(each.value.sum(dim), each.bound.sum(dim), each.spread.norm(dim=dim))
    return _accumulated(inherited, each.value.abs().sum(dim), each.value.shape[dim], accumulate)


def matmul(
    left: Tensor | Reference, right: Tensor, accumulate: torch.dtype = torch.float32
) -> Reference:
    """`left @ right`, of which only the left may carry an error."""
    a, b = exact(left), exact(right).value
    common = torch.promote_types(a.value.dtype, b.dtype)
    spread = (a.spread.square() @ b.abs().square()).sqrt()
    inherited = Reference(a.value.to(common) @ b.to(common), a.bound @ b.abs(), spread)
    magnitude, steps = a.value.abs() @ b.abs(), a.value.shape[-1]
    if a.value.is_complex() and b.is_complex():
        # Each part of the result is a real sum of twice as many products.
        magnitude, steps = magnitude * _in_each_part(b), 2 * steps
    return _accumulated(inherited, magnitude, steps, accumulate)


def _in_each_part(value: Tensor) -> float:
    """How far an error of 1 in the real part, and in any imaginary part, moves a value."""
    return math.sqrt(2) if value.is_complex() else 1.0


def _accumulated(total: Reference, magnitude: Tensor, steps: int, dtype: torch.dtype) -> Reference:
    """Add a sum's error. No partial sum exceeds `magnitude`; tensor cores truncate: two units."""
    step = 2 * unit(dtype)
    growth = (1 + step) ** steps - 1
    # Subnormals may be flushed to zero.
    lost = steps * torch.finfo(dtype).smallest_normal * _in_each_part(total.value)
    bound = total.bound + growth * (magnitude + total.bound) + lost
    return Reference(total.value, bound, total.spread.hypot(steps**0.5 * step * magnitude + lost))
