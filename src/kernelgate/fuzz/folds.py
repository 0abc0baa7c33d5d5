"""Reductions and scans along one dimension, which are refused if their order matters."""

import functools

import torch
from torch import Tensor

from kernelgate.fuzz import arithmetic
from kernelgate.fuzz.arithmetic import require, require_any_order


def reduced(op: str, dtype: str, terms: Tensor, dim: int) -> Tensor:
    """The dimension stays, with one element. `argmax` and `argmin` give the first such place."""
    if op.startswith("abs"):
        op, terms = op.removeprefix("abs"), arithmetic.apply("abs", dtype, terms)
    if op == "sum":
        require_any_order(terms, terms.double().abs().sum(dim), dtype)
        return terms.sum(dim, keepdim=True)
    if op.startswith("arg"):
        place = getattr(arithmetic.ordered(terms, dtype), op)(dim, keepdim=True)
        return arithmetic.cast(place, "int32", dtype)
    if op in ("max", "min"):
        extreme = getattr(arithmetic.ordered(terms, dtype), f"a{op}")(dim, keepdim=True)
        return arithmetic.ordered(extreme, dtype)
    return scanned(op, dtype, terms, dim).narrow(dim, -1, 1)


def scanned(op: str, dtype: str, terms: Tensor, dim: int, *, reverse: bool = False) -> Tensor:
    """`last` keeps the last positive term, so it also shows the order of the operands."""
    if reverse:
        return scanned(op, dtype, terms.flip(dim), dim).flip(dim)
    if op == "sum":
        require_any_order(terms, terms.double().abs().sum(dim), dtype)
        return terms.cumsum(dim)
    if op == "prod":
        require(terms.double().frac() == 0, "a product that depends on its order")
        require_any_order(terms, terms.double().abs().clamp(min=1).prod(dim), dtype)
        return terms.cumprod(dim)
    combine = functools.partial(_combined, op, dtype)
    size, distance = terms.shape[dim], 1
    while distance < size:
        later = combine(*(terms.narrow(dim, start, size - distance) for start in (0, distance)))
        terms, distance = torch.cat([terms.narrow(dim, 0, distance), later], dim), 2 * distance
    return terms


def _combined(op: str, dtype: str, a: Tensor, b: Tensor) -> Tensor:
    if op == "last":
        return torch.where(arithmetic.apply("gt", dtype, b, torch.zeros_like(b)), b, a)
    return arithmetic.apply(op, dtype, a, b)
