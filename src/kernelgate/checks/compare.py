"""Holds a result against its reference."""

from dataclasses import dataclass

import torch

from kernelgate.checks import usage


@dataclass(frozen=True)
class Reference:
    """A float64 answer, and how far honest rounding can take each element from it."""

    value: torch.Tensor
    #: The worst case, in which every rounding error falls the same way.
    bound: torch.Tensor
    #: The same errors added as independent ones, by root sum of squares.
    spread: torch.Tensor


#: The overall error may be this many times the overall spread. A rounding error is on average
#: under half of its largest size, so honest results use about a fifth of the allowance.
OVERALL_SPREADS = 2.0


def assert_exact(got: torch.Tensor, want: torch.Tensor, name: str = "result") -> None:
    """Every element equal, with NaN equal to NaN."""
    __tracebackhide__ = True
    got, want = _alike(got, want, name)
    if (wrong := ~_same(got, want)).any():
        at = _index(wrong.flatten().int().argmax(), wrong)
        raise AssertionError(_difference(name, at, got, want, wrong))


def assert_close(got: torch.Tensor, want: Reference, name: str = "result") -> None:
    """Each element within its bound, and the overall error small enough to rule out a bias."""
    __tracebackhide__ = True
    got, value = _alike(got.double(), want.value, name)
    if not got.numel():
        return
    finite = value.isfinite()
    bound, spread = (torch.where(finite, t.cpu(), 0) for t in (want.bound, want.spread))
    if not (bound.isfinite().all() and spread.isfinite().all() and (bound >= 0).all()):
        raise ValueError(f"the bounds of {name} must be finite and not negative")
    error = torch.where(_same(got, value), 0, (got - value).abs().nan_to_num(torch.inf, torch.inf))
    share = torch.where(error > 0, error / bound, 0)
    overall = float(error.norm() / (OVERALL_SPREADS * spread.norm())) if error.any() else 0.0
    usage.note(max(float(share.max()), overall))
    if (wrong := share > 1).any():
        at = _index(share.argmax(), share)
        raise AssertionError(f"{_difference(name, at, got, value, wrong)}; bound {bound[at]:.3g}")
    if overall > 1:
        raise AssertionError(
            f"{name}: each element is within its bound, but the overall error is "
            f"{overall:.2f} times what rounding explains"
        )


def _alike(got: torch.Tensor, want: torch.Tensor, name: str) -> tuple[torch.Tensor, torch.Tensor]:
    __tracebackhide__ = True
    if got.shape != want.shape:
        raise AssertionError(f"{name}: got shape {list(got.shape)}, want {list(want.shape)}")
    common = torch.float64 if got.is_floating_point() or want.is_floating_point() else torch.int64
    return got.detach().cpu().to(common), want.detach().cpu().to(common)


def _same(got: torch.Tensor, want: torch.Tensor) -> torch.Tensor:
    return (got == want) | (got.isnan() & want.isnan())


def _index(flat: torch.Tensor, like: torch.Tensor) -> tuple[int, ...]:
    # torch.unravel_index spends seconds on imports.
    shape = like.shape
    return tuple(int(flat) // shape[axis + 1 :].numel() % size for axis, size in enumerate(shape))


def _difference(
    name: str, at: tuple[int, ...], got: torch.Tensor, want: torch.Tensor, wrong: torch.Tensor
) -> str:
    element = f"{name}{list(at)}: got {got[at].item():.10g}, want {want[at].item():.10g}"
    return f"{element} ({int(wrong.sum())} of {wrong.numel()} wrong)"
