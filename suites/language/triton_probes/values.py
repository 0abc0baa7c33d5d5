"""The types, and the values of each at which arithmetic tends to go wrong."""

import math

import torch

#: Every second type from either end gives all four widths and both signs.
INTEGERS = (
    *(torch.int8, torch.uint8, torch.uint16, torch.int16),
    *(torch.int32, torch.uint32, torch.uint64, torch.int64),
)
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
FLOAT8 = (torch.float8_e4m3fn, torch.float8_e5m2)


def fits(value: float, dtype: torch.dtype) -> bool:
    return torch.iinfo(dtype).min <= value <= torch.iinfo(dtype).max


def wrapped(value: int, dtype: torch.dtype) -> int:
    info = torch.iinfo(dtype)
    return (value - info.min) % (1 << info.bits) + info.min


def integer_edges(dtype: torch.dtype) -> list[int]:
    info = torch.iinfo(dtype)
    ends = (info.min, info.min + 1, info.max // 2, info.max // 2 + 1, info.max - 1, info.max)
    small = (0, 1, 2, 3, 7, 8, 100, 255, 256, info.bits - 1, 1 << info.bits // 2)
    return sorted({each for each in (*ends, *small, *(-n for n in small)) if fits(each, dtype)})


def float_edges(dtype: torch.dtype) -> list[float]:
    """All are exact in the type. None is subnormal."""
    info = torch.finfo(dtype)
    sizes = [0.0, info.smallest_normal, info.eps / 2, 0.5, 1 - info.eps / 2, 1.0, 1 + info.eps]
    sizes += [1.5, 2.5, 3.0, 127.0, 255.0, 1 / info.eps, 49152.0, info.max, math.inf]
    return [*sizes, *(-each for each in sizes), math.nan]


def truncated(a: int, b: int) -> int:
    """The quotient as Triton's tensors and C have it: rounded towards zero."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
