"""Parallel loops, whose indices, guards and arithmetic the compiler simplifies and vectorises."""

import operator
from collections.abc import Callable
from typing import Any

import tilelang.language as T
import torch
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.copies import distinct
from kernelgate.suites.language.tilelang_probes.probe import Program, unrolled

ROWS, COLS = 8, 64
SHAPE, SIZE = (ROWS, COLS), ROWS * COLS

# Each of these means the same on traced integers as on tensors.
INDICES: dict[str, Callable[[Any, Any], Any]] = {
    "reversed": lambda i, j: i * COLS + COLS - 1 - j,
    "shifted": lambda i, j: i * COLS + j + 1,
    "strided": lambda i, j: i * COLS + 2 * j,
    "transposed": lambda i, j: j * ROWS + i,
    "repeated": lambda i, j: i * COLS + j // 3,
    "paired": lambda i, j: i * COLS + j // 2,
    "cyclic": lambda i, j: j % 6,
    "rotated": lambda i, j: i * COLS + (j - 2) % COLS,
    "swapped": lambda i, j: i * COLS + (j ^ 1),
    "skewed": lambda i, j: i * 3 + j,
}
GUARDS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "prefix": lambda i, j, n: j < n,
    "suffix": lambda i, j, n: j >= n,
    "diagonal": lambda i, j, n: j <= i * 3,
    "one": lambda i, j, n: j == n,
    "all_but_one": lambda i, j, n: j != n,
    "alternate": lambda i, j, n: j % 2 == 0,
}

Operation = tuple[Callable[[Any, Any], Any], Callable[[Tensor, Tensor], Tensor]]


def _both(function: Callable[[Any, Any], Any]) -> Operation:
    return function, function


# These become a select, which some versions cannot vectorise, so they are kept from the rest.
SIGNED: dict[str, Operation] = {
    "floordiv": _both(operator.floordiv),
    "floormod": _both(operator.mod),
    "floordiv_by_4": _both(lambda a, b: a // 4),
    "floormod_by_3": _both(lambda a, b: a % 3),
    "ceildiv_by_3": (lambda a, b: T.ceildiv(a, 3), lambda a, b: -(-a // 3)),
    "abs": (lambda a, b: T.abs(a), lambda a, b: a.abs()),
    "not": _both(lambda a, b: ~a),
}
INTEGER: dict[str, Operation] = {
    "subtract": _both(operator.sub),
    "truncdiv": (T.truncdiv, lambda a, b: a.div(b, rounding_mode="trunc")),
    "truncmod": (T.truncmod, torch.fmod),
    "shift": _both(lambda a, b: a >> 2),
    "bits": _both(lambda a, b: a & 21 ^ b),
    "max": (T.max, torch.maximum),
    "select": (lambda a, b: T.if_then_else(a < b, a, b), torch.minimum),
}
FLOAT: dict[str, Operation] = {
    "multiply_add": _both(lambda a, b: a * b + b),
    "subtract_product": _both(lambda a, b: b - a * b),
    "divide": _both(operator.truediv),
    "min": (T.min, torch.minimum),
    "abs": (lambda a, b: T.abs(a), lambda a, b: a.abs()),
    "square": (lambda a, b: T.pow(a, 2), lambda a, b: a * a),
    "zeroth_power": (lambda a, b: T.pow(b, 0), lambda a, b: b**0),
    "exp_of_zero": (lambda a, b: T.exp(T.min(T.abs(a), 0)), lambda a, b: b**0),
    "select": (lambda a, b: T.if_then_else(a > b, a, b), torch.maximum),
}
ROUNDING: dict[str, Operation] = {
    "floor": (lambda a, b: T.floor(a), lambda a, b: a.floor()),
    "ceil": (lambda a, b: T.ceil(a), lambda a, b: a.ceil()),
    "round": (lambda a, b: T.round(a), lambda a, b: a.round()),
    "trunc": (lambda a, b: T.trunc(a), lambda a, b: a.trunc()),
}
GROUPS = {"signed": SIGNED, "integer": INTEGER, "float": FLOAT, "rounding": ROUNDING}


def indexed(dtype: str, threads: int) -> Program:
    @T.macro
    def one(number: int, index: Any, x: Any, y: Any) -> None:
        for i, j in T.Parallel(ROWS, COLS):
            y[number, i, j] = x[index(i, j)]

    @T.prim_func
    def main(x: T.Tensor((2 * SIZE,), dtype), y: T.Tensor((len(INDICES), *SHAPE), dtype)) -> None:
        with T.Kernel(1, threads=threads):
            unrolled(one, INDICES.values(), x, y)

    def reference(x: Tensor) -> dict[str, Tensor]:
        return {"y": torch.stack([x[index(*_positions())] for index in INDICES.values()])}

    return Program(main, reference, lambda: {"x": distinct(2 * SIZE)}, list(INDICES))


def guarded(form: str, dtype: str) -> Program:
    """float32 stored as `dtype` under a guard that cuts through vectors."""

    @T.macro
    def one(number: int, guard: Any, x: Any, y: Any, n: Any) -> None:
        for i, j in T.Parallel(ROWS, COLS):
            if form == "select":
                y[number, i, j] = T.if_then_else(guard(i, j, n), x[i, j], 0)
            elif form == "nested":
                if i < n - 8:  # noqa: SIM102
                    if guard(i, j, n):
                        y[number, i, j] = x[i, j]
            elif form == "else":
                if guard(i, j, n):
                    y[number, i, j] = x[i, j]
                else:
                    y[number, i, j] = 0
            elif guard(i, j, n):
                y[number, i, j] = x[i, j]

    @T.prim_func
    def main(
        x: T.Tensor(SHAPE, "float32"), y: T.Tensor((len(GUARDS), *SHAPE), dtype), n: T.int32
    ) -> None:
        with T.Kernel(1, threads=64):
            unrolled(one, GUARDS.values(), x, y, n)

    def reference(x: Tensor, y: Tensor, n: int) -> dict[str, Tensor]:
        i, j = _positions()
        taken = torch.stack([guard(i, j, n) for guard in GUARDS.values()])
        taken &= (i < n - 8) | (form != "nested")
        return {"y": torch.where(taken, x, y * (form in ("if", "nested")))}

    return Program(main, reference, lambda: {"x": distinct(*SHAPE), "n": 13}, list(GUARDS))


def arithmetic(group: str, dtype: str, width: int) -> Program:
    """Operands of both signs, `width` to a thread."""
    operations = GROUPS[group]

    @T.macro
    def one(number: int, operation: Operation, a: Any, b: Any, y: Any) -> None:
        start = T.get_thread_binding() * width
        for lane in T.vectorized(width):
            y[number, start + lane] = operation[0](a[start + lane], b[start + lane])

    @T.prim_func
    def main(
        a: T.Tensor((SIZE,), dtype),
        b: T.Tensor((SIZE,), dtype),
        y: T.Tensor((len(operations), SIZE), dtype),
    ) -> None:
        with T.Kernel(1, threads=SIZE // width):
            unrolled(one, operations.values(), a, b, y)

    steps = torch.arange(SIZE)
    if "int" in dtype:
        operands = {"a": steps % 61 - 30, "b": torch.tensor([-7, -2, -1, 1, 2, 3, 8])[steps % 7]}
    else:
        operands = {"a": (steps % 31 - 15) / 2, "b": torch.tensor([-4, -1, 0.5, 1, 2])[steps % 5]}
    return Program(
        main,
        lambda a, b: {"y": torch.stack([answer(a, b) for _, answer in operations.values()])},
        lambda: operands,
        list(operations),
    )


def update_in_place(extents: tuple[int, ...], threads: int) -> Program:
    """A loop that does not divide among its threads must still take each point once."""

    @T.prim_func
    def main(y: T.Tensor(extents, "int32")) -> None:
        with T.Kernel(1, threads=threads):
            for i, j in T.Parallel(*extents):
                y[i, j] += 100

    return Program(main, lambda y: {"y": y + 100})


def fragment_in_part(first: int) -> Program:
    """A short loop over a fragment must not cut short a longer one."""
    size = 256

    @T.prim_func
    def main(x: T.Tensor((size,), "int32"), y: T.Tensor((size,), "int32")) -> None:
        with T.Kernel(1, threads=128):
            values = T.alloc_fragment((size,), "int32")
            for i in T.Parallel(size):
                values[i] = x[i]
            for i in T.Parallel(first):
                values[i] += 100
            for i in T.Parallel(size):
                y[i] += values[i]

    return Program(main, lambda x, y: {"y": y + x + 100 * (torch.arange(size) < first)})


def _positions() -> tuple[Tensor, ...]:
    return torch.meshgrid(torch.arange(ROWS), torch.arange(COLS), indexing="ij")
