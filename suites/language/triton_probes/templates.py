"""Makes kernels from text, so that a sweep of expressions can be a table."""

import functools
import linecache
import zlib
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from kernelgate.fixtures.triton_launching import launch
from kernelgate.testing import Gpu

#: Four elements for each of 128 threads, so that packed and vector instructions are used.
BLOCK = 512


@functools.cache
def kernel_of(parameters: str, *lines: str) -> Any:
    source = [f"def probe({parameters}):\n", *(f"    {line}\n" for line in lines)]
    file = f"probe_{zlib.crc32(''.join(source).encode()):08x}.py"
    linecache.cache[file] = (0, None, source, file)  # Triton reads a kernel's source from here.
    names = {"tl": tl, "__name__": __name__}
    exec(compile("".join(source), file, "exec"), names)
    return triton.jit(names["probe"])


def elementwise(gpu: Gpu, expression: str, *operands: Tensor, dtype: torch.dtype) -> Tensor:
    """Computes an expression of the vectors `a`, `b` and `c`. Its name for `dtype` is `result`."""
    __tracebackhide__ = True
    names, count = "abc"[: len(operands)], len(operands[0])
    kernel = kernel_of(
        ", ".join(["out", *(f"{name}_pointer" for name in names)]),
        "result: tl.constexpr = out.dtype.element_ty",
        f"i = tl.program_id(0) * {BLOCK} + tl.arange(0, {BLOCK})",
        *(f"{name} = tl.load({name}_pointer + i)" for name in names),
        f"tl.store(out + i, {expression})",
    )
    blocks = triton.cdiv(count, BLOCK)
    # The operands repeat to fill the last block, since any padding might be an undefined operand.
    whole = [torch.cat([each] * triton.cdiv(blocks * BLOCK, count)) for each in operands]
    out = gpu.output(blocks * BLOCK, dtype=dtype)
    launch(gpu, kernel, out, *(gpu.input(each[: len(out)]) for each in whole), grid=(blocks,))
    return out[:count]


def of_tile(gpu: Gpu, expression: str, values: Tensor, like: Tensor, warps: int = 4) -> Tensor:
    """The expression of the tile `x`. The result has the shape and the type of `like`."""
    __tracebackhide__ = True
    kernel = kernel_of(
        "source, out",
        f"x = tl.load(source + {_offsets(values)})",
        f"tl.store(out + {_offsets(like)}, {expression})",
    )
    out = gpu.output(*like.shape, dtype=like.dtype)
    launch(gpu, kernel, gpu.input(values.contiguous()), out, num_warps=warps)
    return out


def _offsets(tile: Tensor) -> str:
    """The text of each element's offset in a contiguous tile of this shape."""
    terms = []
    for axis, size in enumerate(tile.shape):
        spread = ", ".join(":" if each == axis else "None" for each in range(tile.dim()))
        terms.append(f"tl.arange(0, {size})[{spread}] * {tile.shape[axis + 1 :].numel()}")
    return f"({' + '.join(terms) or 0})"
