"""The steps of a `view`, which looks at a buffer through an algebra of layouts, as CuTe's.

A *leaf* is a size with a stride. A *mode* is a list of leaves, of which the first varies fastest.
A layout is a list of modes. Every cut divides its mode evenly, so each step has one meaning.
As in a chain, a step's details are drawn from its seed for the layout that reaches it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from operator import mul
from typing import Any

import torch
from torch import Tensor

from kernelgate.fuzz.draws import Draws
from kernelgate.fuzz.program import Node

Mode = list[tuple[int, int]]

#: A view is cut down to this many elements before it is loaded.
_MOST_LOADED = 32
_MOST_MODES = 4
_PRODUCTS = ("blocked_product", "raked_product", "logical_product", "tile_to_shape")


@dataclass(frozen=True)
class Coordinate:
    """`(index + shift) % size` for the thread's index, or `shift` alone if it is `static`."""

    size: int
    shift: int
    static: bool


@dataclass
class View:
    #: The name of each step, with its details. The first step makes the layout.
    steps: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    modes: list[Mode] = field(default_factory=list)
    #: The modes that have been sliced away, each with its coordinate.
    fixed: list[tuple[Mode, Coordinate]] = field(default_factory=list)
    #: The count of bits, the lowest bit and the distance of an XOR on the offsets.
    swizzle: tuple[int, int, int] | None = None
    #: The count of elements that the buffer needs.
    extent: int = 0

    @property
    def size(self) -> int:
        return _size(_joined(self.modes))

    def places(self, cols: int) -> list[int]:
        """The elements of the view that a thread's columns take, from the last one down."""
        return [(-1 - col * max(self.size // cols, 1)) % self.size for col in range(cols)]

    def offsets(self, index: Tensor, cols: int) -> Tensor:
        offsets = _offset(_joined(self.modes), torch.tensor(self.places(cols))) + index * 0
        for mode, at in self.fixed:
            offsets = offsets + _offset(mode, (index * (not at.static) + at.shift) % at.size)
        if self.swizzle:
            count, lowest, distance = self.swizzle
            return offsets ^ offsets >> distance & (1 << count) - 1 << lowest
        return offsets

    def fix(self, mode: Mode, draws: Draws) -> Coordinate:
        at = Coordinate(
            _size(mode), draws.below(_size(mode)), draws.chance(0.3 if _size(mode) > 1 else 0.9)
        )
        self.fixed.append((mode, at))
        return at


def plan(node: Node) -> View:
    view = _first(Draws(int(node.value)))
    for step in node.args[2:]:
        kind, draws = step.form, Draws(int(step.value))
        if details := _STEPS[kind](view, kind, draws):
            view.steps.append((kind, details))
    draws = Draws(int(node.value) + 1)
    while view.size > _MOST_LOADED:
        view.steps.append(("local_tile", _tile(view, "largest", draws)))
    return view


def _size(mode: Mode) -> int:
    return math.prod(size for size, _ in mode)


def _joined(modes: Sequence[Mode]) -> Mode:
    return [leaf for mode in modes for leaf in mode]


def _offset(mode: Mode, place: Tensor) -> Tensor:
    offset = place * 0
    for size, stride in mode:
        offset, place = offset + place % size * stride, place // size
    return offset


def _cut(mode: Mode, draws: Draws) -> tuple[Mode, Mode]:
    """The mode as a first part and the rest, either of which may have one element."""
    at = draws.below(len(mode))
    size, stride = mode[at]
    first = size if draws.chance(0.2) else draws.divisor(size)
    return [*mode[:at], (first, stride)], [(size // first, stride * first), *mode[at + 1 :]]


def _dense(sizes: Sequence[int], draws: Draws, gaps: Sequence[int] = (0,)) -> Mode:
    """Leaves whose strides grow in a random order."""
    strides, reach = [0] * len(sizes), 1
    for at in draws.shuffled(range(len(sizes))):
        strides[at], reach = reach, reach * sizes[at] + draws.pick(gaps)
    return list(zip(sizes, strides, strict=True))


def _first(draws: Draws) -> View:
    view, kind = View(), draws.pick(("make_layout",) * 8 + _PRODUCTS)
    swizzled = draws.chance(0.2)
    # A swizzle is mostly used on powers of two.
    even = swizzled and draws.chance(0.8)
    sizes = [draws.pick((1, 2, 2, 4, 4, 4, 8, 8, *(3, 6, 12) * (not even))) for _ in range(4)]
    if kind == "make_layout":
        leaves = _dense(
            sizes[: draws.pick((2, 2, 3, 3, 4))], draws, (0,) if even else (0, 0, 0, 0, 1, 2, 4)
        )
        for size, stride in leaves:
            if not view.modes or draws.chance(0.7):
                view.modes.append([])
            view.modes[-1].append((size, 0 if draws.chance(0.07) else stride))
        view.steps.append((kind, {"modes": list(view.modes)}))
    else:
        block, grid = _dense(sizes[:2], draws), _dense([min(n, 4) for n in sizes[2:]], draws)
        scaled = [(size, stride * _size(block)) for size, stride in grid]
        pairs = zip(*((scaled, block) if kind == "raked_product" else (block, scaled)), strict=True)
        view.modes = [block, scaled] if kind == "logical_product" else list(map(list, pairs))
        view.steps.append((kind, {"block": block, "grid": grid}))
    view.extent = 1 + sum((size - 1) * stride for size, stride in _joined(view.modes))
    if swizzled:
        count = draws.pick((1, 2, 3))
        view.swizzle = count, draws.below(4), count + draws.below(2)
        view.extent = 1 << view.extent.bit_length()
    return view


def _divide(view: View, kind: str, draws: Draws) -> dict[str, Any]:
    """A tile may have a stride, and then its rest is what lies before and after it."""
    if len(view.modes) > _MOST_MODES // 2 and kind in ("tiled_divide", "flat_divide"):
        return {}
    tiles, rests, tiler = [], [], []
    for mode in view.modes:
        before, after = _cut(mode, draws) if draws.chance(0.25) else ([], mode)
        tile, rest = _cut(after, draws)
        tiles.append(tile)
        rests.append(before + rest)
        tiler.append((_size(tile), _size(before)))
        if _size(tile) == 1:  # The stride of one element means nothing.
            tiler[-1] = 1, 1
    view.modes = {
        "logical_divide": [tile + rest for tile, rest in zip(tiles, rests, strict=True)],
        "zipped_divide": [_joined(tiles), _joined(rests)],
        "tiled_divide": [_joined(tiles), *rests],
        "flat_divide": [*tiles, *rests],
    }[kind]
    return {"tiler": tiler}


def _tile(view: View, kind: str, draws: Draws) -> dict[str, Any]:
    """The kind `largest` cuts that mode alone, so that the view does not shrink to nothing."""
    largest = max(view.modes, key=_size)
    cuts = [
        _cut(mode, draws) if kind != "largest" or mode is largest else (mode, [])
        for mode in view.modes
    ]
    view.modes = [tile for tile, _ in cuts]
    tiler = [(_size(tile), 1) for tile in view.modes]
    return {"tiler": tiler, "at": [view.fix(rest, draws) for _, rest in cuts]}


def _partition(view: View, kind: str, draws: Draws) -> dict[str, Any]:
    """One thread's share. In a tiled copy it is a block of values from each tile."""
    values, threads, rests = [], [], []
    for mode in view.modes:
        own, after = _cut(mode, draws) if kind == "tiled_copy" else ([], mode)
        across, rest = _cut(after, draws)
        values.append(own)
        threads.append(across)
        rests.append(rest)
    if kind == "tiled_copy" and len(rests) != 2:
        return {}
    order = draws.shuffled(range(len(threads)))
    view.modes = [_joined(values), *rests] if kind == "tiled_copy" else rests
    return {
        "threads": tuple(map(_size, threads)),
        "order": tuple(map(order.index, range(len(order)))),
        "values": tuple(map(_size, values)),
        "at": view.fix(_joined([threads[each] for each in order]), draws),
    }


def _compose(view: View, kind: str, draws: Draws) -> dict[str, Any]:
    """Cuts the whole layout into up to three parts, and takes them in any order."""
    parts = [_joined(view.modes)]
    for _ in range(draws.pick((1, 2))):
        parts[-1:] = _cut(parts[-1], draws)
    strides = list(accumulate(map(_size, parts), mul, initial=1))
    order = draws.shuffled(range(len(parts)))
    view.modes = [parts[each] for each in order]
    return {"modes": [[(_size(parts[each]), strides[each])] for each in order]}


def _slice(view: View, kind: str, draws: Draws) -> dict[str, Any]:
    if (rank := len(view.modes)) == 1:
        return {}
    mode = draws.below(rank)
    at = view.fix(view.modes.pop(mode), draws)
    return {"at": [at if each == mode else None for each in range(rank)]}


def _shift(view: View, kind: str, draws: Draws) -> dict[str, Any]:
    """A window of each mode that is one leaf, which starts anywhere."""
    starts: list[Coordinate | int] = []
    for number, mode in enumerate(view.modes):
        starts.append(0)
        if len(mode) == 1 and not view.swizzle:  # The step moves the pointer, and not the swizzle.
            ((size, stride),) = mode
            spare = draws.below(size)
            view.modes[number] = [(size - spare, stride)]
            starts[-1] = view.fix([(spare + 1, stride)], draws)
    return {"at": starts, "tiler": [(_size(mode), 1) for mode in view.modes]}


def _regroup(view: View, kind: str, draws: Draws) -> dict[str, Any]:
    if (rank := len(view.modes)) == 1:
        return {}
    if kind == "select":
        order = draws.shuffled(range(rank))
        view.modes = [view.modes[each] for each in order]
        return {} if order == sorted(order) else {"order": order}
    first = draws.below(rank - 1)
    view.modes[first : first + 2] = [_joined(view.modes[first : first + 2])]
    return {"first": first}


_STEPS = {
    **dict.fromkeys(("logical_divide", "zipped_divide", "tiled_divide", "flat_divide"), _divide),
    **dict.fromkeys(("local_partition", "tiled_copy"), _partition),
    **dict.fromkeys(("composition", "coalesce", "flatten"), _compose),
    **dict.fromkeys(("select", "group_modes"), _regroup),
    "local_tile": _tile,
    "slice": _slice,
    "domain_offset": _shift,
}
STEPS = tuple(_STEPS)
