"""Exact comparison of outputs that hold several checks each."""

from collections.abc import Sequence

import torch
from torch import Tensor

from kernelgate.testing import assert_exact


def widened(value: Tensor | int) -> Tensor | int:
    if not isinstance(value, Tensor):
        return value
    return value.to(torch.float64 if value.is_floating_point() else torch.int64, copy=True)


def require_exact_fit(
    name: str, want: Tensor, shape: Sequence[int] | None, dtype: torch.dtype
) -> None:
    """An answer that its output cannot hold is the probe's mistake, and must not read as wrong."""
    if want.shape != shape:
        raise ValueError(f"the answer for {name} has shape {list(want.shape)}, not {shape}")
    if not ((want.to(dtype).double() == want.double()) | want.double().isnan()).all():
        raise ValueError(f"the answer for {name} is not exact in {dtype}")


def assert_parts_exact(
    got: Tensor,
    want: Tensor,
    name: str,
    parts: Sequence[str],
    *,
    any_order: bool = False,
    signed_zero: bool = False,
) -> None:
    """Names every wrong part, so that a known issue of one cannot hide a fault in another."""
    __tracebackhide__ = True
    if not parts:
        return assert_exact(got, want, name, any_order=any_order, signed_zero=signed_zero)
    failures = {}
    for part, mine, right in zip(parts, got.cpu(), want, strict=True):
        try:
            assert_exact(mine, right, part, any_order=any_order, signed_zero=signed_zero)
        except AssertionError as failure:
            failures[part] = str(failure)
    if failures:
        raise AssertionError(f"wrong in {', '.join(failures)}: {'; '.join(failures.values())}")
