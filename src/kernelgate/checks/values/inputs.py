"""Inputs that expose bugs. They draw from torch's generator, which the `gpu` fixture seeds."""

import torch
from torch import Tensor


def around(edge: int) -> tuple[int, ...]:
    """Sizes to test: 1, a tile's edge, and one on each side of it."""
    return tuple(dict.fromkeys(size for size in (1, edge - 1, edge, edge + 1) if size > 0))


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(shape).to(dtype)


def negative(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Values of at most -1, so that zero padding wins a max. Negate them for a min."""
    return (-1 - torch.randn(shape).abs()).to(dtype)


def small_integers(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Values from -4 to 4, exact in every float type. None is 0, so a dropped one shows."""
    return (torch.randint(1, 5, shape) * (2 * torch.randint(2, shape) - 1)).to(dtype)


def peaked(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Scores whose softmax is a few large values, so that a running maximum must be rescaled."""
    return (8 * torch.randn(shape)).to(dtype)


def spikes(
    size: int, *, dtype: torch.dtype = torch.float32, spike: float = 1.0, background: float = 0.0
) -> Tensor:
    """A square in which each row, and each column, has one spike, at another position."""
    return torch.where(torch.eye(size, dtype=torch.bool), spike, background).to(dtype)
