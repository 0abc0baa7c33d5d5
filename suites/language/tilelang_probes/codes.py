"""The values of narrow types, and rounding to them, worked out from their bit fields."""

import torch
from torch import Tensor

#: Bits of exponent and of mantissa, and how many of the largest magnitudes are not finite.
FORMATS = {
    "float4_e2m1fn": (2, 1, 0),
    "float8_e4m3fn": (4, 3, 1),
    "float8_e5m2": (5, 2, 4),
    "float16": (5, 10, 1024),
    "bfloat16": (8, 7, 128),
}


def magnitudes(dtype: str) -> Tensor:
    """The finite values from zero upward, which is the order of their codes."""
    exponent_bits, mantissa_bits, special = FORMATS[dtype]
    code = torch.arange(2 ** (exponent_bits + mantissa_bits) - special)
    exponent, mantissa = code >> mantissa_bits, code % 2**mantissa_bits
    significand: Tensor = (exponent > 0) + mantissa.double() / 2**mantissa_bits
    return significand * torch.exp2(exponent.clamp(min=1).double() - 2 ** (exponent_bits - 1) + 1)


def nearest(x: Tensor, dtype: str) -> Tensor:
    """Ties go to the even code. `x` must be within the type's finite range."""
    values = magnitudes(dtype)
    above = torch.searchsorted(values, x.abs().contiguous()).clamp(1, len(values) - 1)
    middle = (values[above - 1] + values[above]) / 2
    up = (x.abs() > middle) | (x.abs() == middle) & (above % 2 == 0)
    return values[above - 1 + up.long()].copysign(x)


def boundaries(dtype: str, source: str) -> Tensor:
    """Each value of `dtype`, each tie, and the `source` values next to each tie, in both signs."""
    values, kind = magnitudes(dtype), getattr(torch, source)
    ties = ((values[:-1] + values[1:]) / 2).to(kind)
    beside = [ties.nextafter(torch.full_like(ties, end)) for end in (0, torch.inf)]
    points = torch.cat([values.to(kind), ties, *beside])
    return torch.cat([points, -points])


def every_code(dtype: str) -> Tensor:
    kind = getattr(torch, dtype)
    carrier = {1: torch.int8, 2: torch.int16}[kind.itemsize]
    return torch.arange(256**kind.itemsize).to(carrier).view(kind)
