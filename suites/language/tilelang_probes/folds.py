"""What each reduction means, and inputs from which no element can go missing unseen."""

import functools

import torch
from torch import Tensor

ARITHMETIC = ("sum", "abssum", "max", "min", "absmax")
BITWISE = ("bitand", "bitor", "bitxor")
#: Terms in a row of the last block. Their sums stay exact in 8 bits.
TERMS = 24


def operators(dtype: str) -> tuple[str, ...]:
    return ARITHMETIC + BITWISE * ("int" in dtype)


def fold(op: str, x: Tensor, dim: int) -> Tensor:
    if op in BITWISE:
        combine = getattr(torch, op.replace("bit", "bitwise_"))
        result: Tensor = functools.reduce(combine, x.unbind(dim))
        return result
    x = x.abs() if op.startswith("abs") else x
    return x.sum(dim) if op.endswith("sum") else x.amax(dim) if op.endswith("max") else x.amin(dim)


def lone_values(op: str, lanes: int, extent: int, dtype: str) -> Tensor:
    """[extent + 1, lanes, extent]: over the blocks, the value that decides a lane is at each
    position in turn. The last block has several, for operators that need more than one.

    Zero is never the answer, so a wrong identity shows too.
    """
    sign = 1 if dtype.startswith("u") else -1
    size = 2 + torch.arange(lanes)[:, None] % 3
    lone, rest = {
        "max": (size - 6, -7) if sign < 0 else (size, 1),
        "min": (size, 7),
        "absmax": (sign * size, 1),
        "bitand": (127 - size, 127),
    }.get(op, (sign * size, 0))
    turn = torch.arange(extent)
    at = (turn[:, None, None] + torch.arange(lanes)[:, None]) % extent == turn
    several = torch.rand(lanes, extent).argsort(1) < TERMS
    mixed = torch.randint(1, 5, (lanes, extent)) * torch.where(torch.rand(extent) < 0.5, sign, 1)
    values = torch.cat([torch.where(at, lone, rest), torch.where(several, mixed, rest)[None]])
    # Both halves of a 64-bit integer count.
    return values * (2**33 + 1) if dtype.endswith("int64") else values
