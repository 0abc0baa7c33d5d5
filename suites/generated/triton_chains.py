"""Writes the steps of a chain in Triton."""

import math
from collections.abc import Iterator

from kernelgate.fuzz.chains import Step
from kernelgate.fuzz.emit import Emitter

FORMS = [
    *("reshape", "reshape", "permute", "permute", "permute", "transpose", "flip", "roll", "sort"),
    *("swap", "swap interleaved", "outer", "histogram", "fill"),
    *(f"reduce {op}" for op in ("sum", "max", "xor", "or", "argmax", "argmin")),
    *(f"scan {op}" for op in ("sum", "sum", "prod", "max", "last")),
]
_COMBINED = {
    "or": "a | b",
    "max": "tl.maximum(a, b).to(a.dtype)",
    "last": "tl.where(b > 0, b, a)",
}


def step_lines(emitter: Emitter, step: Step, x: str, dtype: str) -> Iterator[str]:
    shape, dim, last = step.shape, step.dim, step.shape[-1]
    along = ", ".join(":" if each == dim else "None" for each in range(len(shape)))
    place = f"tl.arange(0, {step.size})[{along}]"
    inside = f"({place} >= {step.start}) & ({place} < {step.stop})"
    match step.kind:
        case "reshape" | "permute":
            value = f"tl.{step.kind}({x}, {step.sizes})"
        case "transpose":
            value = f"tl.trans({x}, {step.sizes})"
        case "flip":
            value = f"tl.flip({x}, {dim})"
        case "roll":
            index = f"tl.broadcast_to(({place} + {step.start}) % {step.size}, {shape})"
            value = f"tl.gather({x}, {index}, {dim})"
        case "sort":
            # Only the last axis can be sorted.
            order = [*range(len(shape))]
            order[dim], order[-1] = order[-1], dim
            turned = f"tl.sort(tl.permute({x}, {tuple(order)}), descending={step.flag})"
            value = f"tl.permute({turned}, {tuple(order)})"
        case "swap":
            yield f"{x}a, {x}b = tl.split(tl.reshape({x}, {(*shape[:-1], last // 2, 2)}))"
            joined = f"tl.reshape(tl.join({x}b, {x}a), {shape})"
            value = f"tl.interleave({x}b, {x}a)" if step.words[1:] else joined
        case "outer":
            weights = f"(tl.arange(0, {last})[:, None] + 2 * tl.arange(0, {last})[None, :]) % 3 - 1"
            rows = f"tl.reshape({x}, ({math.prod(shape[:-1])}, {last}))"
            terms = f"{rows}[:, :, None] * ({weights}).to({dtype})[None, :, :]"
            value = f"tl.reshape(tl.sum({terms}, {2 - step.flag}).to({dtype}), {shape})"
        case "histogram":
            counts = f"tl.histogram(tl.ravel({x}).to(tl.int32) & {last - 1}, {last})"
            value = f"tl.zeros_like({x}) + {counts}.to({dtype})"
        case "fill":
            value = f"tl.where({inside}, tl.full((), {step.start % 100}, {dtype}), {x})"
        case "reduce":
            value = f"tl.where({inside}, {_fold(emitter, step, x)}.to({dtype}), {x})"
        case _:
            value = f"{_fold(emitter, step, x)}.to({dtype})"
    yield f"{x} = {value}"


def _fold(emitter: Emitter, step: Step, x: str) -> str:
    scan = step.kind == "scan"
    option = f"reverse={step.flag}" if scan else "keep_dims=True"
    if step.op not in (("max", "last") if scan else ("or",)):
        function = f"cum{step.op}" if scan else step.op.replace("xor", "xor_sum")
        return f"tl.{function}({x}, {step.dim}, {option})"
    with emitter.helper("@triton.jit", f"def {(name := emitter.temporary('combine'))}(a, b)"):
        emitter.write(f"return {_COMBINED[step.op]}")
    return f"tl.{'associative_scan' if scan else 'reduce'}({x}, {step.dim}, {name}, {option})"
