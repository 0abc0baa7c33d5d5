"""Conversions between types, one number at a time and as vectors."""

import math

import cutlass
import cutlass.cute as cute
import torch
from cutlass import Constexpr, const_expr
from torch import Tensor

from kernelgate.suites.language.cute_probes.launching import (
    TYPES,
    Kernel,
    array,
    compile_kernel,
    thread,
)
from kernelgate.suites.language.cute_probes.values import (
    FLOATS,
    INTEGERS,
    Number,
    assert_identical,
    dtype_of,
    edges,
    limits,
    name_of,
    tensor,
)
from kernelgate.testing import Gpu

THREADS = 32
#: The width that stands for a number outside any vector.
SCALAR = 0


def check_conversions(gpu: Gpu, source: str, targets: tuple[str, ...], width: int) -> None:
    """Between the ordinary types, on all edge values that the target can hold or wrap."""
    kernel = gpu.build(_build, source, targets, width)
    candidates = edges(source) + [n for n in _TIES if source in ("int32", "uint32", "int64")]
    values = [[n for n in candidates if _converts(n, source, target)] for target in targets]
    size = _whole_blocks(len(candidates), width)
    values = [(each * size)[:size] for each in values]
    outputs = [gpu.output(size, dtype=dtype_of(target)) for target in targets]
    x = gpu.input(torch.stack([tensor(each, source) for each in values]))
    gpu.launch(kernel, x, *outputs, blocks=size // _block(width))
    for target, each, got in zip(targets, values, outputs, strict=True):
        assert_identical(got, tensor(each, target), target)


def check_narrow(
    gpu: Gpu, values: Tensor, target: str, width: int, mutant: str | None = None
) -> None:
    """To or from an 8-bit float. Values beyond the target's range saturate."""
    source = name_of(values)
    kernel = gpu.build(_build, source, (target,), width, mutant)
    size = _whole_blocks(values.numel(), width)
    values = values.flatten().float()[torch.arange(size) % values.numel()].to(values.dtype)
    out = gpu.output(size, dtype=dtype_of(target))
    gpu.launch(kernel, gpu.input(values), out, blocks=size // _block(width))
    most = torch.finfo(out.dtype).max if out.element_size() == 1 else math.inf
    assert_identical(out, values.float().clamp(-most, most).to(out.dtype), target)


def check_int4(gpu: Gpu, target: str, width: int) -> None:
    """Every byte, as two 4-bit numbers, the low one first."""
    kernel = gpu.build(_build, "int4", (target,), width)
    size = _whole_blocks(512, width)
    packed = torch.arange(size // 2) % 256
    out = gpu.output(size, dtype=dtype_of(target))
    gpu.launch(kernel, gpu.input(packed.to(torch.uint8)), out, blocks=size // _block(width))
    codes = torch.stack([packed % 16, packed // 16], dim=1).flatten()
    assert_identical(out, ((codes + 8) % 16 - 8).to(out.dtype), target)


def every_code(name: str) -> Tensor:
    dtype = dtype_of(name)
    bits = torch.int8 if dtype.itemsize == 1 else torch.int16
    return torch.arange(256**dtype.itemsize).to(bits).view(dtype)


def around_every_code(narrow: str, wide: str) -> Tensor:
    """In `wide`: each finite code, each tie between two, and the neighbours of both."""
    codes = every_code(narrow).float()
    codes = codes[codes.isfinite()].sort().values
    points = torch.cat([codes, (codes[1:] + codes[:-1]) / 2]).to(dtype_of(wide))
    above, below = (points.nextafter(torch.full_like(points, to)) for to in (math.inf, -math.inf))
    values = torch.cat([points, above, below])
    return values[values.abs() <= codes[-1]]


#: Halfway between two numbers of bfloat16, float16 and float32, with an even and an odd one below.
_TIES = (257, 259, 2049, 2051, 2**24 + 1, 2**24 + 3)


def _converts(value: Number, source: str, target: str) -> bool:
    if source in FLOATS and target in INTEGERS:
        least, most = limits(target)
        return least <= value <= most
    return True


def _block(width: int) -> int:
    return THREADS * max(width, 1)


def _whole_blocks(size: int, width: int) -> int:
    return -(-size // _block(width)) * _block(width)


def _build(source: str, targets: tuple[str, ...], width: int, mutant: str | None = None) -> Kernel:
    types = tuple(TYPES[name] for name in (source, *targets))
    return compile_kernel(
        _convert, source, *targets, threads=THREADS, types=types, width=width, mutant=mutant
    )


@cute.jit
def _convert(
    x: cute.Pointer, *outputs: cute.Pointer, types: Constexpr, width: Constexpr, mutant: Constexpr
) -> None:
    source, *targets = types
    threads, count = cute.arch.grid_dim()[0] * THREADS, max(width, 1)
    for row, (target, out) in enumerate(zip(targets, outputs, strict=True)):
        given = array(x, len(targets) * threads, count)[row * threads + thread(), None]
        result = array(out, threads, count)[thread(), None]
        # The type is named again, since a view may lose its sign: test_views.py judges that.
        if const_expr(width == SCALAR):
            result[0] = source(given[0]).to(target)
        else:
            vector = cute.TensorSSA(given.load(), (width,), source)
            if const_expr(mutant == "rounded_twice"):
                vector = vector.to(cutlass.Float16).to(source)
            result.store(vector.to(target))
