"""Draws where the wrong elements of an output lie, small enough for a record."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from kernelgate.records.model import ErrorMap

#: The most squares along one side.
SIDE = 16


def map_errors(name: str, wrong: Tensor, tile: Sequence[int]) -> ErrorMap:
    """Map the two axes that have the most tiles. `tile` gives the extents of the last axes."""
    shape = tuple(wrong.shape)
    extents = [max(1, int(extent)) for extent in [*[1] * len(shape), *tile][len(tile) :]]
    tiles = [math.ceil(size / extent) for size, extent in zip(shape, extents, strict=True)]
    axes = sorted(sorted(range(len(shape)), key=tiles.__getitem__)[-2:])
    step = [extents[axis] * math.ceil(tiles[axis] / SIDE) for axis in axes]
    bands = torch.split(wrong, step[0], axes[0]) if len(axes) == 2 else [wrong]
    rows = (torch.split(band, step[-1], axes[-1]) if axes else [band] for band in bands)
    drawn = tuple("".join(map(_square, row)) for row in rows)
    return ErrorMap(shape, name[:40], tuple(axes), tuple(step), drawn)


def _square(wrong: Tensor) -> str:
    count, size = int(wrong.count_nonzero()), wrong.numel()
    return "#" if count == size else ".123456789"[min(9, math.ceil(10 * count / size))]
