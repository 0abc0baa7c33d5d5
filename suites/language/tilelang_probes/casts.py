"""Conversions of every code of a narrow type, at each vector width."""

from collections.abc import Callable
from typing import Any

import tilelang.language as T
import torch
from torch import Tensor

from kernelgate.suites.language.tilelang_probes import codes
from kernelgate.suites.language.tilelang_probes.probe import Program, unrolled

THREADS, WIDTHS = 32, (1, 2, 4, 8, 16)
SPAN = THREADS * max(WIDTHS)
PARTS = [f"x{width}" for width in WIDTHS]


def widen(source: str, target: str, mutant: str | None = None) -> Program:
    """Every code, NaN and infinity included, to a type that holds them all."""

    def convert(value: Any) -> Any:
        wide = T.cast(value, target)
        if mutant == "subnormals_flushed":
            smallest = torch.finfo(getattr(torch, source)).smallest_normal
            return T.if_then_else(T.abs(wide) < smallest, 0, wide)
        return wide

    return _program(codes.every_code(source), target, convert, lambda x: x)


def narrow(source: str, target: str, mutant: str | None = None) -> Program:
    """Both sides of every rounding boundary. Overflow is left out: it may saturate or not."""

    def convert(value: Any) -> Any:
        return T.cast(T.cast(value, "float16") if mutant == "rounded_twice" else value, target)

    values = codes.boundaries(target, source)
    return _program(values, target, convert, lambda x: codes.nearest(x, target))


def round_integers(source: str, target: str) -> Program:
    values = torch.arange(-8192, 8192).to(getattr(torch, source))
    return _program(
        values, target, lambda x: T.cast(x, target), lambda x: codes.nearest(x.double(), target)
    )


def truncate(source: str, target: str) -> Program:
    halves = (torch.arange(256) / 2).to(getattr(torch, source))
    return _program(torch.cat([halves, -halves]), target, lambda x: T.cast(x, target), Tensor.long)


def _program(
    values: Tensor, target: str, convert: Callable[[Any], Any], answer: Callable[[Tensor], Tensor]
) -> Program:
    blocks, source = -(-len(values) // SPAN), str(values.dtype).removeprefix("torch.")
    size = blocks * SPAN

    @T.macro
    def one(number: int, width: int, x: Any, y: Any, start: Any) -> None:
        for step in T.serial(max(WIDTHS) // width):
            for lane in T.vectorized(width):
                y[number, start + step * width + lane] = convert(x[start + step * width + lane])

    @T.prim_func
    def main(x: T.Tensor((size,), source), y: T.Tensor((len(WIDTHS), size), target)) -> None:
        with T.Kernel(blocks, threads=THREADS) as block:
            unrolled(one, WIDTHS, x, y, block * SPAN + T.get_thread_binding() * max(WIDTHS))

    return Program(
        main,
        lambda x: {"y": answer(x).expand(len(WIDTHS), size)},
        lambda: {"x": values[torch.arange(size) % len(values)]},
        PARTS,
        signed_zero=True,
    )


def neighbouring_nibbles() -> Program:
    """Two threads store the halves of each byte of shared memory."""
    dtype, size = "float4_e2m1fn", 2 * THREADS
    values = codes.magnitudes(dtype)[torch.arange(size) % 7 + 1]

    @T.prim_func
    def main(x: T.Tensor((size,), "float32"), y: T.Tensor((size,), "float32")) -> None:
        with T.Kernel(1, threads=size):
            packed = T.alloc_shared((size,), dtype)
            for i in T.Parallel(size):
                packed[i] = T.cast(x[i], dtype)
            for i in T.Parallel(size):
                y[i] = T.cast(packed[size - 1 - i], "float32")

    return Program(main, lambda x: {"y": x.flip(0)}, lambda: {"x": values})


def through_fp4(width: int) -> Program:
    """Rounded into packed registers, `width` at a time, and widened again."""
    dtype, size = "float4_e2m1fn", THREADS * 8
    values = codes.boundaries(dtype, "float32")

    @T.prim_func
    def main(x: T.Tensor((size,), "float32"), y: T.Tensor((size,), "float32")) -> None:
        with T.Kernel(1, threads=THREADS):
            packed = T.alloc_local((8,), dtype)
            start = T.get_thread_binding() * 8
            for step in T.serial(8 // width):
                for lane in T.vectorized(width):
                    packed[step * width + lane] = T.cast(x[start + step * width + lane], dtype)
            for step in T.serial(8 // width):
                for lane in T.vectorized(width):
                    y[start + step * width + lane] = T.cast(packed[step * width + lane], "float32")

    return Program(
        main,
        lambda x: {"y": codes.nearest(x, dtype)},
        lambda: {"x": values[torch.arange(size) % len(values)]},
        signed_zero=True,
    )
