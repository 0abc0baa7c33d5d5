"""Holds a result against its reference."""

from collections.abc import Sequence

import torch
from torch import Tensor

from kernelgate import evidence
from kernelgate.checks import usage
from kernelgate.checks.bounds import Reference
from kernelgate.checks.mapping import map_errors

#: The overall error may be this many times the overall spread. A rounding error is on average
#: under half of its largest size, so honest results use about a fifth of the allowance.
OVERALL_SPREADS = 2.0


def assert_exact(
    got: Tensor,
    want: Tensor,
    name: str = "result",
    *,
    tile: Sequence[int] = (),
    unspecified: Tensor | None = None,
    any_order: bool = False,
) -> None:
    """Every element equal, with NaN equal to NaN. `any_order` is that of the last axis."""
    __tracebackhide__ = True
    got, want = _alike(got, want, name, unspecified)
    if any_order:
        got, want, name = got.sort().values, want.sort().values, f"sorted {name}"
    if (wrong := ~_same(got, want)).any():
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
    """Each element within its bound, and the overall error small enough to rule out a bias."""
    __tracebackhide__ = True
    got, value = _alike(got, want.value.double(), name, unspecified)
    if not got.numel():
        return
    counted = value.isfinite() if unspecified is None else value.isfinite() & ~unspecified
    bound, spread = (torch.where(counted, t.cpu(), 0) for t in (want.bound, want.spread))
    if not (bound.isfinite().all() and spread.isfinite().all() and (bound >= 0).all()):
        raise ValueError(f"the bounds of {name} must be finite and not negative")
    error = torch.where(_same(got, value), 0, (got - value).abs().nan_to_num(torch.inf, torch.inf))
    share = torch.where(error > 0, error / bound, 0)
    overall = float(error.norm() / (OVERALL_SPREADS * spread.norm())) if error.any() else 0.0
    usage.note(max(float(share.max()), overall))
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


def _alike(got: Tensor, want: Tensor, name: str, unspecified: Tensor | None) -> tuple[Tensor, ...]:
    __tracebackhide__ = True
    if got.shape != want.shape:
        raise AssertionError(f"{name}: got shape {list(got.shape)}, want {list(want.shape)}")
    common = torch.float64 if got.is_floating_point() or want.is_floating_point() else torch.int64
    got, want = (tensor.detach().cpu().to(common) for tensor in (got, want))
    return got if unspecified is None else torch.where(unspecified, want, got), want


def _same(got: Tensor, want: Tensor) -> Tensor:
    return (got == want) | (got.isnan() & want.isnan())


def _difference(
    name: str, at: tuple[int, ...], tile: Sequence[int], got: Tensor, want: Tensor, wrong: Tensor
) -> str:
    """`tile` gives the extents of the last axes."""
    place = [index // extent for index, extent in zip(at[::-1], tile[::-1], strict=False)][::-1]
    element = f"{name}{list(at)}" + (f" in tile {place}" if place else "")
    values = f"got {got[at].item():.10g}, want {want[at].item():.10g}"
    return f"{element}: {values} ({int(wrong.sum())} of {wrong.numel()} wrong)"
