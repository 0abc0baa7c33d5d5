"""Writes CuTe's layout algebra: the views of a buffer, and the chains on a register tensor."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from kernelgate.fuzz.chains import Step
from kernelgate.fuzz.layouts import Coordinate, Mode, View

REDUCTIONS = {"sum": "ADD", "max": "MAX", "min": "MIN"}
_EACH = "for j in cutlass.range_constexpr"


def view_lines(view: View, name: str, buffer: str, dtype: str, index: str, zero: str) -> list[str]:
    """Lines that bind `name` to the view. A `zero` that is not a literal makes strides dynamic."""
    (kind, details), *steps = view.steps
    layout = _first_layout(kind, details, zero)
    if view.swizzle:
        layout = f"cute.make_composed_layout(cute.make_swizzle{view.swizzle}, 0, {layout})"
    later = (_step(kind, details, name, dtype, index) for kind, details in steps)
    first = f"cute.make_tensor({buffer}.iterator, {layout})"
    return [f"{name} = {each}" for each in (first, *later)]


def atom(dtype: str) -> str:
    return f"cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), {dtype})"


def _tuple(items: Sequence[object]) -> str:
    return f"({', '.join(map(str, items))}{',' * (len(items) == 1)})"


def _layout(modes: Sequence[Mode], zero: str = "0") -> str:
    def nested(parts: list[list[str]]) -> str:
        return _tuple([part[0] if len(part) == 1 else _tuple(part) for part in parts])

    shape = nested([[str(size) for size, _ in mode] for mode in modes])
    stride = nested(
        [[str(n) if zero == "0" or n < 2 else f"{zero} + {n}" for _, n in mode] for mode in modes]
    )
    return f"cute.make_layout({shape}, stride={stride})"


def _first_layout(kind: str, details: dict[str, Any], zero: str) -> str:
    if kind == "make_layout":
        return _layout(details["modes"], zero)
    block, grid = details["block"], details["grid"]
    first, second = (_layout([[leaf] for leaf in each]) for each in (block, grid))
    if kind != "tile_to_shape":
        return f"cute.{kind}({first}, {second})"
    shape = tuple(a * b for (a, _), (b, _) in zip(block, grid, strict=True))
    return f"cute.tile_to_shape({first}, {shape}, {(0, 1) if grid[0][1] == 1 else (1, 0)})"


def _step(kind: str, details: dict[str, Any], x: str, dtype: str, index: str) -> str:
    def place(at: Coordinate | int | None) -> str:
        if not isinstance(at, Coordinate):
            return str(at)
        return str(at.shift) if at.static else f"({index} + {at.shift}) % {at.size}"

    tiles = details.get("tiler", ())
    tiler = _tuple([n if by == 1 else f"cute.make_layout({n}, stride={by})" for n, by in tiles])
    at = details.get("at")
    at = _tuple(list(map(place, at))) if isinstance(at, list) else place(at)
    threads = f"cute.make_ordered_layout({details.get('threads')}, {details.get('order')})"
    match kind:
        case "local_tile":
            return f"cute.local_tile({x}, {tiler}, {at})"
        case "local_partition":  # 4.7 and older take no Python integer.
            return f"cute.local_partition({x}, {threads}, cutlass.Int32({at}))"
        case "tiled_copy":
            values = f"cute.make_layout({details['values']})"
            copy = f"cute.make_tiled_copy_tv({atom(dtype)}, {threads}, {values})"
            return f"{copy}.get_slice({at}).partition_S({x})"
        case "composition" | "coalesce" | "flatten":
            whole = x if kind == "composition" else f"cute.{kind}({x})"
            return f"cute.composition({whole}, {_layout(details['modes'])})"
        case "slice":
            return f"{x}[{at}]"
        case "domain_offset":
            return f"cute.composition(cute.domain_offset({at}, {x}), {tiler})"
        case "select":
            return f"cute.make_tensor({x}.iterator, cute.select({x}.layout, {details['order']}))"
        case "group_modes":
            return f"cute.group_modes({x}, {details['first']}, {details['first'] + 2})"
    return f"cute.{kind}({x}, {tiler})"


def step_lines(step: Step, x: str, dtype: str, wider: str) -> Iterator[str]:
    """Changes the register tensor `x`. CuTe's first mode varies fastest, so shapes are reversed."""
    shape, rank = step.shape[::-1], len(step.shape)
    mode = rank - 1 - step.dim

    def at(place: object) -> str:
        return _tuple([place if each == mode else None for each in range(rank)])

    def fresh(value: str) -> Iterator[str]:
        yield f"{x}_new = {value}"
        yield f"{x} = cute.make_rmem_tensor({step.result[::-1]}, {dtype})"
        yield f"{x}.store({x}_new)"

    if step.kind == "reshape":
        yield from fresh(f"{x}.load().reshape({step.result[::-1]})")
    elif step.kind == "permute":
        order = [rank - 1 - each for each in step.sizes[::-1]]
        yield from fresh(f"cute.make_tensor({x}.iterator, cute.select({x}.layout, {order})).load()")
    elif step.kind in ("flip", "roll"):
        source = (
            f"{step.size - 1} - j" if step.kind == "flip" else f"(j + {step.start}) % {step.size}"
        )
        yield f"{x}_old = {x}.load()"
        yield f"{_EACH}({step.size}): {x}[{at('j')}] = {x}_old[{at(source)}]"
    elif step.kind == "widen":
        pairs = step.shape[-1] // 2
        layout = f"cute.make_layout(({2 * pairs}, {math.prod(step.shape[:-1])}))"
        yield f"{x}_wide = cute.recast_tensor(cute.make_tensor({x}.iterator, {layout}), {wider})"
        yield f"{x}_old = {x}_wide.load()"
        yield f"{_EACH}({pairs}): {x}_wide[j, None] = {x}_old[{pairs - 1} - j, None]"
    elif step.kind == "fill":
        region = f"cute.domain_offset({at(step.start).replace('None', '0')}, {x})"
        tiler = tuple(step.stop - step.start if n == mode else s for n, s in enumerate(shape))
        yield f"cute.composition({region}, {tiler}).fill({dtype}({step.start}))"
    else:
        kept = tuple(1 if n == mode else size for n, size in enumerate(shape))
        neutral = {"sum": "0", "max": 'float("-inf")', "min": 'float("inf")'}[step.op]
        op = f"cute.ReductionOp.{REDUCTIONS[step.op]}"
        total = f"{x}.load().reduce({op}, {dtype}({neutral}), {at(1) if rank > 1 else 0})"
        spread = f"{total}.reshape({kept}).broadcast_to({shape})"
        yield f"{x}_old = " + (spread if rank > 1 else f"cute.full({shape}, {total}, {dtype})")
        yield f"{_EACH}({step.start}, {step.stop}): {x}[{at('j')}] = {x}_old[{at('j')}]"
