"""Writes the steps of a chain in TileLang. Most steps fill a new buffer from the last one."""

from collections.abc import Callable, Iterator

from kernelgate.fuzz.chains import Shape, Step
from kernelgate.fuzz.dtypes import bits

#: The last word is where the step's buffers live.
FORMS = [
    *("reshape shared", "reshape fragment", "permute shared", "permute swizzled"),
    *("transpose shared", "flip shared", "flip swizzled", "widen shared", "widen swizzled"),
    *("roll shared", "roll swizzled", "fill shared", "fill fragment", "fill swizzled"),
    *(f"reduce {op} fragment" for op in ("sum", "sum", "max", "min", "absmax", "xor")),
    *("reduce sum shared", "reduce max swizzled", "reduce sum part shared"),
    *("scan sum shared", "scan sum fragment", "scan sum part shared", "scan sum swizzled"),
]
#: Takes a shape, a type and a space, and gives the name of a new buffer.
Allocate = Callable[[Shape, str, str], str]
#: The steps that need no new buffer for their result.
IN_PLACE = ("fill", "scan")


def space(step: Step) -> str:
    return step.words[-1] if step.words[1:] else "shared"


def is_swizzled(shape: Shape, dtype: str) -> bool:
    """Whether the swizzle of a matrix product's operand applies."""
    return len(shape) == 2 and shape[0] % 8 == 0 and shape[1] * bits(dtype) % 256 == 0


def step_lines(step: Step, x: str, y: str, dtype: str, allocate: Allocate) -> Iterator[str]:
    """The result is in `y`, or in `x` for a step in place. Both are in the step's space."""
    shape, dim, size = step.shape, step.dim, step.size
    indices = [f"i{each}" for each in range(len(shape))]

    def at(place: str, others: list[str] = indices) -> str:
        return ", ".join(filter(None, [*others[:dim], place, *others[dim + 1 :]])) or "0"

    def region(start: int, stop: int) -> str:
        return at(f"{start}:{stop}", [f"0:{each}" for each in shape])

    def loop(extents: Shape) -> str:
        return f"for {', '.join(indices)} in T.Parallel({', '.join(map(str, extents))}):"

    here, part = ", ".join(indices), region(step.start, step.stop)
    operand = f"{x}[{part}]" if "part" in step.words else x
    if step.kind == "reshape":
        yield f"{y} = T.reshape({x}, {step.sizes})"
    elif step.kind == "transpose":
        yield f"T.transpose({x}, {y})"
    elif step.kind == "permute":
        yield f"{loop(shape)} {y}[{', '.join(indices[n] for n in step.sizes)}] = {x}[{here}]"
    elif step.kind == "flip":
        yield f"{loop(shape)} {y}[{here}] = {x}[{at(f'{size - 1} - i{dim}')}]"
    elif step.kind == "roll":
        yield f"T.copy({x}[{region(step.start, size)}], {y}[{region(0, size - step.start)}])"
        yield f"T.copy({x}[{region(0, step.start)}], {y}[{region(size - step.start, size)}])"
    elif step.kind == "widen":
        wide = (*shape[:-1], shape[-1] // 2)
        for name in (x, y):
            yield f"{name}w = T.view({name}, {wide}, T.int{2 * bits(dtype)})"
        mirrored = ", ".join([*indices[:-1], f"{wide[-1] - 1} - {indices[-1]}"])
        yield f"{loop(wide)} {y}w[{here}] = {x}w[{mirrored}]"
    elif step.kind == "fill":
        yield f"T.fill({x}[{part}], T.{dtype}({step.start % 100}))"
    elif step.kind == "scan":
        yield f"T.cumsum({operand}, dim={dim}, reverse={step.flag})"
    else:
        total = allocate(shape[:dim] + shape[dim + 1 :] or (1,), dtype, "fragment")
        yield f"T.reduce_{step.op.replace('xor', 'bitxor')}({operand}, {total}, dim={dim})"
        inside = f"{step.start} <= i{dim} and i{dim} < {step.stop}"
        value = f"T.if_then_else({inside}, {total}[{at('')}], {x}[{here}])"
        yield f"{loop(shape)} {y}[{here}] = {value}"
