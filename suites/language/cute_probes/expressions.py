"""Short expressions of a thread's eight integers, which the compiler folds or fuses."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cutlass
import cutlass.cute as cute
from cutlass import Float32, Int16, Int32, Int64, Uint8, Uint32

from kernelgate.suites.language.cute_probes.launching import Kernel, array, compile_kernel, thread

THREADS, COLS = 32, 8
#: A small integer times this is exact as a float, and fills its low bits.
_SCALE = 300_001


@dataclass(frozen=True)
class Expression:
    traced: Callable[[cute.Tensor], Any]
    reference: Callable[[list[int]], int]
    source: str = "int32"
    result: str = "int32"


def _bits(x: cute.Tensor) -> Int32:
    return (x[0] * _SCALE).to(Float32).bitcast(Int32)


def _bytes(x: list[int]) -> bytes:
    return struct.pack("<f", x[0] * _SCALE)


def _sum(x: cute.Tensor, *more: int) -> Int16:
    """The first six elements and `more` are summed as one vector."""
    values = cute.make_rmem_tensor(6 + len(more), Int16)
    for n in range(6 + len(more)):
        values[n] = x[n] if n < 6 else Int16(more[n - 6])
    return Int16(values.load().reduce(cute.ReductionOp.ADD, Int16(0), 0))


def _with_unit_mode(x: cute.Tensor) -> cute.Layout:
    return cute.make_layout(((8, 1), 3), stride=((x[0], x[1]), 1))


EXPRESSIONS = {
    "coalesced_unit_mode": Expression(
        lambda x: cute.coalesce(_with_unit_mode(x))(x[2] & 15),
        lambda x: (x[2] & 7) * x[0] + (x[2] & 15) // 8,
    ),
    "unit_mode": Expression(
        lambda x: _with_unit_mode(x)(x[2] & 15), lambda x: (x[2] & 7) * x[0] + (x[2] & 15) // 8
    ),
    "unsigned_min_constant_first": Expression(
        lambda x: Int32(cutlass.min(Uint32(5), Uint32(x[0]))), lambda x: min(5, x[0] % 2**32)
    ),
    "unsigned_min_constant_last": Expression(
        lambda x: Int32(cutlass.min(Uint32(x[0]), Uint32(5))), lambda x: min(5, x[0] % 2**32)
    ),
    "max_of_negation": Expression(
        lambda x: cutlass.max(x[0], -x[1], x[2]), lambda x: max(x[0], -x[1], x[2])
    ),
    "max_of_wide_negation": Expression(
        lambda x: cutlass.max(Int64(x[0]), -Int64(x[1]), Int64(x[2])),
        lambda x: max(x[0], -x[1], x[2]),
        result="int64",
    ),
    "min_of_short_negation": Expression(
        lambda x: cutlass.min(x[0] - Int16(1), -x[0], Int16(0)),
        lambda x: min(x[0] - 1, -x[0], 0),
        "int16",
        "int16",
    ),
    "low_byte_of_float": Expression(
        lambda x: _bits(x).to(Uint8), lambda x: _bytes(x)[0], result="uint8"
    ),
    "low_half_of_float": Expression(
        lambda x: _bits(x).to(Int16),
        lambda x: int.from_bytes(_bytes(x)[:2], "little", signed=True),
        result="int16",
    ),
    "low_byte_of_float_in_a_word": Expression(lambda x: _bits(x) & 0xFF, lambda x: _bytes(x)[0]),
    "sum_with_constant_element": Expression(
        lambda x: _sum(x, -2), lambda x: sum(x[:6]) - 2, "int16", "int16"
    ),
    "sum_plus_constant": Expression(
        lambda x: _sum(x) + Int16(-2), lambda x: sum(x[:6]) - 2, "int16", "int16"
    ),
}


def build(name: str) -> Kernel:
    each = EXPRESSIONS[name]
    return compile_kernel(_run, each.source, each.result, threads=THREADS, traced=each.traced)


def _run(x: cute.Pointer, out: cute.Pointer, traced: Callable[[cute.Tensor], Any]) -> None:
    array(out, THREADS)[thread()] = traced(array(x, THREADS, COLS)[thread(), None])
