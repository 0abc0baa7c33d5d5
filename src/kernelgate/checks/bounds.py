"""References with error bounds, built up step by step. docs/bounds.md derives them."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Reference:
    """A float64 answer, and how far honest rounding can take each element from it."""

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
    value = values.detach().cpu().double()
    return Reference(value, torch.zeros_like(value), torch.zeros_like(value))


def rounded(values: Tensor | Reference, dtype: torch.dtype) -> Reference:
    """After one rounding to `dtype`, within its range."""
    before = exact(values)
    error = unit(dtype) * before.value.abs() + underflow(dtype)
    bound = before.bound * (1 + unit(dtype)) + error
    return Reference(before.value, bound, before.spread.hypot(error))


def scaled(values: Tensor | Reference, factor: Tensor) -> Reference:
    """After a multiplication in fp32 by a factor that carries no error."""
    before, by = exact(values), exact(factor).value
    product = Reference(before.value * by, before.bound * by.abs(), before.spread * by.abs())
    return rounded(product, torch.float32)


def shifted(values: Tensor | Reference, term: Tensor) -> Reference:
    """After an addition in fp32 of a term that carries no error."""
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
    spread = (a.spread.square() @ b.square()).sqrt()
    inherited = Reference(a.value @ b, a.bound @ b.abs(), spread)
    return _accumulated(inherited, a.value.abs() @ b.abs(), a.value.shape[-1], accumulate)


def _accumulated(total: Reference, magnitude: Tensor, steps: int, dtype: torch.dtype) -> Reference:
    """No partial sum exceeds `magnitude`. A step may truncate, as tensor cores do: two units."""
    step = 2 * unit(dtype)
    growth = (1 + step) ** steps - 1
    lost = steps * torch.finfo(dtype).smallest_normal  # Subnormals may be flushed to zero.
    bound = total.bound + growth * (magnitude + total.bound) + lost
    return Reference(total.value, bound, total.spread.hypot(steps**0.5 * step * magnitude + lost))
