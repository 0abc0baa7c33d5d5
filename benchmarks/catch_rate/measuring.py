"""Replacements for `assert_exact` and `assert_close` that measure the error and pass."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from benchmarks.catch_rate.rules import Errors
from kernelgate.testing import Reference


class Meter:
    def __init__(self) -> None:
        self.errors: list[Errors] = []

    def assert_exact(
        self,
        got: Tensor,
        want: Tensor | Reference,
        name: str = "result",
        *,
        tile: Sequence[int] = (),
        unspecified: Tensor | None = None,
        any_order: bool = False,
        signed_zero: bool = False,
    ) -> None:
        """No usual rule sees the sign of zero, so `signed_zero` changes nothing."""
        value = want.value if isinstance(want, Reference) else want
        assert got.shape == value.shape, f"{name} has the wrong shape"
        common = (
            torch.float64 if got.is_floating_point() or value.is_floating_point() else torch.int64
        )
        x, y = (each.detach().cpu().to(common) for each in (got, value))
        specified = torch.tensor(True) if unspecified is None else ~unspecified.cpu()
        if any_order:
            x, y = x.where(specified, y).sort().values, y.sort().values
        else:
            x, y = x.masked_select(specified), y.masked_select(specified)
        self.errors.append(measure(name, x.flatten(), y.flatten(), got.dtype))

    assert_close = assert_exact


def measure(name: str, got: Tensor, want: Tensor, dtype: torch.dtype) -> Errors:
    """The errors of flat 64-bit tensors. `dtype` is the type of the kernel's result."""
    size = len(got)
    counted = want.isfinite() | ~((got == want) | (got.isnan() & want.isnan()))
    got, want = got[counted], want[counted]

    def rounded(values: Tensor) -> Tensor:
        return values.to(dtype).to(values.dtype) if dtype.is_floating_point else values

    def largest(values: Tensor) -> float:
        return float(values.max()) if len(values) else 0.0

    unequal = int((got != rounded(want)).sum())
    error = (got - want).double().abs().nan_to_num(math.inf, math.inf)
    got, want = (each.double().nan_to_num(0, 0, 0) for each in (got, want))
    # This equals the projects' formula, without its cancellation.
    squares = float(error.square().sum())
    moved = rounded(rounded(rounded(want) + 0.3) - 0.3) - rounded(want)
    return Errors(
        name,
        integers=not dtype.is_floating_point,
        size=size,
        unequal=unequal,
        not_close=int((error > 1e-2 + 1e-2 * want.abs()).sum()),
        not_near=int(((error > 8e-4) & (error > 3.01 / 128 * want.abs())).sum()),
        worst=largest(error),
        dissimilarity=squares and float(squares / (got.square().sum() + want.square().sum())),
        rounding=2 * largest(moved.abs().nan_to_num(0, 0, 0)),
    )
