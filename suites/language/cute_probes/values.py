"""The values at which each type's arithmetic goes wrong, and comparisons that miss no bit."""

import math

import torch
from torch import Tensor

from kernelgate.testing import assert_exact

INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
FLOATS = ("float16", "bfloat16", "float32", "float64")

Number = int | float


def dtype_of(name: str) -> torch.dtype:
    """An unsigned type is held in the signed one of its width, which has all of torch's ops."""
    dtype: torch.dtype = getattr(torch, name.removeprefix("u"))
    return dtype


def limits(name: str) -> tuple[int, int]:
    """The least and the greatest value of an integer type."""
    info = torch.iinfo(getattr(torch, name))
    return info.min, info.max


def edges(name: str) -> list[Number]:
    if name in INTEGERS:
        least, most = limits(name)
        middle = (most // 2, most // 2 + 1, most // 3, most - 1)
        return [
            n for n in (least, least + 1, -7, -2, -1, 0, 1, 2, 3, 7, *middle, most) if n >= least
        ]
    info = torch.finfo(dtype_of(name))
    sizes = (0.0, info.tiny / 4, info.tiny, 0.5, 1.0, 1 + info.eps, 2.5, 7.0, 200.0, info.max)
    return [sign * size for size in (*sizes, math.inf) for sign in (1, -1)] + [math.nan]


def tensor(values: list[Number], name: str) -> Tensor:
    """Integers wrap, and floats are rounded to nearest."""
    if name in INTEGERS:
        return torch.tensor([(int(n) + 2**63) % 2**64 - 2**63 for n in values]).to(dtype_of(name))
    return torch.tensor(values, dtype=torch.float64).to(dtype_of(name))


def assert_identical(got: Tensor, want: Tensor, name: str) -> None:
    """Unlike in `assert_exact`, 0.0 and -0.0 differ. Any NaN stands for any other."""
    __tracebackhide__ = True
    assert_exact(got, want, name)
    if want.is_floating_point():
        got, want = got.cpu().double(), want.double()
        assert_exact(got.signbit(), want.signbit(), f"sign of {name}", unspecified=want.isnan())


def name_of(values: Tensor) -> str:
    return str(values.dtype).removeprefix("torch.")
