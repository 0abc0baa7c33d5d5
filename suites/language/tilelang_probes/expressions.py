"""Integer expressions that the compiler rewrites, each beside another way to write the same."""

from collections.abc import Callable
from typing import Any

import tilelang.language as T
import torch
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.probe import Program

THREADS = 32
_PLACES = torch.arange(THREADS)

#: Each takes the thread's index, as a variable or as a tensor.
INDICES: dict[str, Callable[[Any], Any]] = {
    "remainder": lambda t: (31 - t) % 8,
    "quotient": lambda t: (31 - t) // 8,
    "remainder_first": lambda t: 7 - t % 8,
    "quotient_first": lambda t: 3 - t // 8,
}


def _program(dtype: str, body: Any, answer: Callable[[Tensor], Tensor]) -> Program:
    """Thread `t` writes `y[t]`, which starts as 0. `x` counts from 1."""

    @T.prim_func
    def main(x: T.Tensor((THREADS,), dtype), y: T.Tensor((THREADS,), "int32")) -> None:
        with T.Kernel(1, threads=THREADS):
            body(x, y, T.get_thread_binding())

    return Program(
        main, lambda x, y: {"y": answer(x)}, lambda: {"x": _PLACES + 1, "y": torch.zeros(THREADS)}
    )


def reversed_index(form: str) -> Program:
    index = INDICES[form]

    @T.macro
    def body(x: Any, y: Any, t: Any) -> None:
        y[t] = x[index(t)]

    return _program("int32", body, lambda x: x[index(_PLACES)])


def masked_operand(held: bool) -> Program:
    """Past the end of `x` an atomic adds 7. The operand is written in the call, or `held`."""

    @T.macro
    def body(x: Any, y: Any, t: Any) -> None:
        if held:
            operand = T.alloc_var("int32")
            operand = T.if_then_else(2 * t < THREADS, x[2 * t], 7)
            T.atomic_add(y[t], operand)
        else:
            T.atomic_add(y[t], T.if_then_else(2 * t < THREADS, x[2 * t], 7))

    return _program("int32", body, lambda x: torch.cat([x[::2], torch.full((THREADS // 2,), 7)]))


def widened_complement(dtype: str, operator: str) -> Program:
    """The complement is taken by `invert`, or by `xor` with all ones."""
    ones = torch.iinfo(getattr(torch, dtype)).max

    @T.macro
    def body(x: Any, y: Any, t: Any) -> None:
        if operator == "invert":
            y[t] = T.cast(~x[t], "int32")
        else:
            y[t] = T.cast(x[t] ^ T.cast(ones, dtype), "int32")

    return _program(dtype, body, lambda x: ones - x)


def tested_maximum(dtype: str) -> Program:
    @T.macro
    def body(x: Any, y: Any, t: Any) -> None:
        if T.max(x[t], T.cast(2, dtype)) > T.cast(16, dtype):
            y[t] = 1

    return _program(dtype, body, lambda x: (x > 16).long())
