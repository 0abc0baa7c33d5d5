"""The steps of a `chain`, which works on a tile in shapes of up to four dimensions.

A step's node has only a form and a seed. Its dimension, its region and its new shape are drawn from
that seed for the shape that reaches it, so a chain stays valid when a step is removed or the tile
shrinks. Every step keeps the count of elements. The first word of a form is its kind:

| kind | |
| --- | --- |
| `reshape`, `permute`, `transpose` | to the shape or the order `sizes`; the last two axes |
| `flip`, `roll`, `sort` | along `dim`; the element at `start` comes first; descending with `flag` |
| `fill` | sets the region, which is from `start` to `stop` along `dim`, to `start % 100` |
| `reduce OP` | sets the region to the reduction along `dim`; with the word `part`, of itself |
| `scan OP` | along `dim`, in reverse with `flag`; with the word `part`, of the region alone |
| `swap`, `widen` | along the last axis, swaps the two of each pair; reverses the order of pairs |
| `outer` | multiplies by a square of weights, as a broadcast, and sums over either of its axes |
| `histogram` | counts the values' low bits, in as many bins as the last axis has elements |

Further words only choose among a language's ways to write the step.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from kernelgate.fuzz import arithmetic
from kernelgate.fuzz.draws import Draws
from kernelgate.fuzz.dtypes import INDEX, INTEGERS, UNSIGNED, bits
from kernelgate.fuzz.folds import reduced, scanned
from kernelgate.fuzz.program import Node, Program

Shape = tuple[int, ...]

_MOST_PRODUCTS = 16384
_MOST_SORTED = 32


@dataclass(frozen=True)
class Step:
    words: tuple[str, ...]
    #: The shape before the step.
    shape: Shape
    dim: int
    start: int
    stop: int
    flag: bool
    sizes: Shape = ()

    @property
    def kind(self) -> str:
        return self.words[0]

    @property
    def op(self) -> str:
        return self.words[1]

    @property
    def size(self) -> int:
        return self.shape[self.dim]

    @property
    def result(self) -> Shape:
        if self.kind in ("permute", "transpose"):
            return tuple(self.shape[each] for each in self.sizes)
        return self.sizes or self.shape


def first_shape(program: Program) -> Shape:
    """A thread has its own row, and a block the whole tile."""
    return (program.cols,) if program.per_thread else (program.rows, program.cols)


def plan(node: Node, program: Program) -> Iterator[Step]:
    """The chain's steps, without those that do not apply to their shape or to the type."""
    shape = first_shape(program)
    for each in node.args[1:]:
        step = _drawn(tuple(each.form.split()), shape, Draws(int(each.value)))
        if _applies(step, node.args[0].dtype):
            yield step
            shape = step.result


def result(node: Node, program: Program, tile: Tensor) -> Tensor:
    x = tile.reshape(-1, *first_shape(program))
    for step in plan(node, program):
        x = _applied(step, node.args[0].dtype, x)
    return x.reshape(tile.shape)


def _drawn(words: tuple[str, ...], shape: Shape, draws: Draws) -> Step:
    axes = list(range(len(shape)))
    dim = draws.pick([each for each in axes if shape[each] > 1] * 4 + axes)
    size = shape[dim]
    if draws.chance(0.6):
        length = draws.divisor(size)
        start = draws.below(size // length) * length
    else:
        start = draws.below(size)
        length = 1 + draws.below(size - start)
    step = Step(words, shape, dim, start, start + length, draws.chance(0.5))
    if step.kind == "reshape":
        sizes = [math.prod(shape)]
        for _ in range(draws.pick((0, 1, 1, 2, 2, 2, 3))):
            sizes.sort()
            first = draws.divisor(whole := sizes.pop())
            sizes += [first, whole // first]
        return replace(step, sizes=tuple(draws.shuffled(sizes)))
    orders = {"permute": draws.shuffled(axes), "transpose": axes[:-2] + axes[:-3:-1]}
    return replace(step, sizes=tuple(orders.get(step.kind, ())))


def _applies(step: Step, dtype: str) -> bool:
    last, integer = step.shape[-1], dtype in INTEGERS
    return {
        "permute": step.sizes != tuple(sorted(step.sizes)),
        "transpose": len(step.shape) > 1,
        "roll": step.start > 0,
        "flip": step.size > 1,
        "sort": 1 < step.size <= _MOST_SORTED,
        "swap": last % 2 == 0,
        "widen": last % 2 == 0 and bits(dtype) < 64,
        "outer": math.prod(step.shape) * last <= _MOST_PRODUCTS and dtype not in UNSIGNED,
        "histogram": integer and 1 < last <= 64,
    }.get(step.kind, integer or not {"and", "or", "xor"} & set(step.words))


def _applied(step: Step, dtype: str, x: Tensor) -> Tensor:
    """The first dimension of `x` counts the blocks or the threads."""
    dim, last = step.dim + 1, step.shape[-1]
    match step.kind:
        case "reshape":
            return x.reshape(-1, *step.sizes)
        case "permute" | "transpose":
            return x.permute(0, *(each + 1 for each in step.sizes))
        case "flip":
            return x.flip(dim)
        case "roll":
            return x.roll(-step.start, dim)
        case "sort":
            return arithmetic.ordered(arithmetic.ordered(x, dtype).sort(dim, step.flag)[0], dtype)
        case "swap" | "widen":
            return (
                x.reshape(-1, last // 2, 2).flip(2 if step.kind == "swap" else 1).reshape(x.shape)
            )
        case "outer":
            weights = (torch.arange(last)[:, None] + 2 * torch.arange(last)) % 3 - 1
            terms = arithmetic.apply("mul", dtype, x[..., None], weights.to(x.dtype))
            return reduced("sum", dtype, terms, -1 - step.flag).reshape(x.shape)
        case "histogram":
            counts = ((x.flatten(1) % last)[..., None] == torch.arange(last)).sum(1)
            counts = arithmetic.cast(counts, INDEX, dtype)
            return counts.view(-1, *[1] * (x.dim() - 2), last).expand(x.shape)
    return _in_region(step, dtype, x.clone(), dim)


def _in_region(step: Step, dtype: str, x: Tensor, dim: int) -> Tensor:
    region = x.narrow(dim, step.start, step.stop - step.start)
    terms = region if "part" in step.words else x
    if step.kind == "fill":
        region.fill_(step.start % 100)
    elif step.kind == "reduce":
        region.copy_(reduced(step.op, dtype, terms, dim).clone())
    else:
        terms.copy_(scanned(step.op, dtype, terms, dim, reverse=step.flag).clone())
    return x
