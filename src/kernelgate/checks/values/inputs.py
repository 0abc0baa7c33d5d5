"""Inputs that make faults show. They draw from torch's generator, which the `gpu` fixture seeds."""

import torch
from torch import Tensor


def around(edge: int) -> tuple[int, ...]:
    """One element, and both sides of a tile's edge."""
    return tuple(dict.fromkeys(size for size in (1, edge - 1, edge, edge + 1) if size > 0))


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(shape).to(dtype)


def negative(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """All at most -1, so that zero padding wins a max. Negate them for a min."""
    return (-1 - torch.randn(shape).abs()).to(dtype)


def small_integers(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """-4 to 4, exact in every float type. None is 0, so no element can be left out unseen."""
    return (torch.randint(1, 5, shape) * (2 * torch.randint(2, shape) - 1)).to(dtype)


def peaked(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Scores whose softmax is a few large values, so that a running maximum must be rescaled."""
    return (8 * torch.randn(shape)).to(dtype)


def spikes(
    size: int, *, dtype: torch.dtype = torch.float32, spike: float = 1.0, background: float = 0.0
) -> Tensor:
    """A square in which each row, and each column, has its lone spike at another position."""
    return torch.where(torch.eye(size, dtype=torch.bool), spike, background).to(dtype)
