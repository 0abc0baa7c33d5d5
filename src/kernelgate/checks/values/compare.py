"""Compares a result with its reference."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from kernelgate.case import evidence
from kernelgate.checks.values import elements
from kernelgate.checks.values.bounds import Reference
from kernelgate.checks.values.error_map import map_errors

#: The overall error may be this many times the overall spread. A rounding error is on average
#: under half of its largest size, so correct results use about a fifth of the allowance.
OVERALL_SPREADS = 2.0


def assert_exact(
    got: Tensor,
    want: Tensor,
    name: str = "result",
    *,
    tile: Sequence[int] = (),
    unspecified: Tensor | None = None,
    any_order: bool = False,
    signed_zero: bool = False,
) -> None:
    """Assert that all elements are equal in value, whatever the two types. NaN equals NaN.

    `any_order` ignores the order along the last axis. With `signed_zero`, 0.0 and -0.0 differ.
    """
    __tracebackhide__ = True
    got, want = _same_shape_on_cpu(got, want, name)
    if any_order:
        if unspecified is not None:
            got, want = (elements.zeroed(each, unspecified) for each in (got, want))
        got, want = (elements.sorted_by(each, _keys(each, signed_zero)) for each in (got, want))
        name, unspecified = f"sorted {name}", None
    same = map(_same, _keys(got, signed_zero), _keys(want, signed_zero))
    wrong = ~functools.reduce(torch.logical_and, same)
    if unspecified is not None:
        wrong &= ~unspecified
    if wrong.any():
        evidence.attach(error_map=map_errors(name, wrong, tile))
        raise AssertionError(_difference(name, first_of(wrong), tile, got, want, wrong))


def assert_close(
    got: Tensor,
    want: Reference,
    name: str = "result",
    *,
    tile: Sequence[int] = (),
    unspecified: Tensor | None = None,
) -> None:
    """Assert that each element is within its bound, and that the overall error shows no bias.

    The error of a complex number is its distance from the reference.
    """
    __tracebackhide__ = True
    got, value = _same_shape_on_cpu(got, want.value, name)
    if not got.numel():
        return
    real, _, imaginary = elements.parts(value)
    counted, error = real.isfinite() & imaginary.isfinite(), _distance(got, value)
    if unspecified is not None:
        counted, error = counted & ~unspecified, error.masked_fill(unspecified, 0)
    bound, spread = (torch.where(counted, t.cpu(), 0) for t in (want.bound, want.spread))
    if not (bound.isfinite().all() and spread.isfinite().all() and (bound >= 0).all()):
        raise ValueError(f"the bounds of {name} must be finite and not negative")
    share = torch.where(error > 0, error / bound, 0)
    overall = float(error.norm() / (OVERALL_SPREADS * spread.norm())) if error.any() else 0.0
    evidence.attach_bound_used(max(float(share.max()), overall))
    if (wrong := share > 1).any():
        evidence.attach(error_map=map_errors(name, wrong, tile))
        at = first_of(share == share.max())
        difference = _difference(name, at, tile, got, value, wrong)
        raise AssertionError(f"{difference}; bound {bound[at]:.3g}")
    if overall > 1:
        raise AssertionError(
            f"{name}: each element is within its bound, but the overall error is "
            f"{overall:.2f} times what rounding explains"
        )


def first_of(mask: Tensor) -> tuple[int, ...]:
    """The index of the first true element. `torch.unravel_index` spends seconds on imports."""
    flat, shape = int(mask.flatten().byte().argmax()), mask.shape
    return tuple(flat // shape[axis + 1 :].numel() % size for axis, size in enumerate(shape))


def _same_shape_on_cpu(got: Tensor, want: Tensor, name: str) -> tuple[Tensor, Tensor]:
    __tracebackhide__ = True
    if got.shape != want.shape:
        raise AssertionError(f"{name}: got shape {list(got.shape)}, want {list(want.shape)}")
    return elements.stored(got), elements.stored(want)


def _keys(tensor: Tensor, signed_zero: bool) -> list[Tensor]:
    """The tensors to compare: two elements are equal when all of their keys are."""
    parts = elements.parts(tensor)
    return [*parts, *(part.signbit() & (part == 0) for part in parts if signed_zero)]


def _distance(got: Tensor, want: Tensor) -> Tensor:
    """Infinite where a NaN or an infinity does not match."""
    pairs = zip(elements.parts(got), elements.parts(want), strict=True)
    real, rest, imaginary = (torch.where(_same(a, b), 0, a - b) for a, b in pairs)
    return (real + rest).hypot(imaginary).nan_to_num(torch.inf, torch.inf)


def _same(got: Tensor, want: Tensor) -> Tensor:
    return (got == want) | (got.isnan() & want.isnan())


def _difference(
    name: str, at: tuple[int, ...], tile: Sequence[int], got: Tensor, want: Tensor, wrong: Tensor
) -> str:
    """`tile` gives the extents of the last axes."""
    place = [index // extent for index, extent in zip(at[::-1], tile[::-1], strict=False)][::-1]
    element = f"{name}{list(at)}" + (f" in tile {place}" if place else "")
    values = "got {}, want {}".format(*elements.texts(got[at], want[at]))
    return f"{element}: {values} ({int(wrong.sum())} of {wrong.numel()} wrong)"
