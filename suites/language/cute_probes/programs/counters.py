"""Remainders and quotients of a loop's counter, which the compiler turns into running values.

Every dividend is at least 0, where the DSL's `%` agrees with Python's. Each trip appends a digit.
"""

import cutlass.cute as cute
from cutlass import Int32


@cute.jit
def counter_added_to_itself(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for i in range(b):
        out[0] = out[0] * 10 + (i + i) % 7


@cute.jit
def counter_times_constant(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for i in range(b):
        out[0] = out[0] * 10 + i * 2 % 7
        out[1] = out[1] * 10 + (i * 9 + 1) % 7
        out[2] = out[2] * 10 + i * 3 // 4


@cute.jit
def counter_plus_invariant(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    shift = a + 4
    for i in range(b):
        out[0] = out[0] * 10 + (i + shift) % 7
        out[1] = out[1] * 10 + (shift + i) // 3


@cute.jit
def counter_subtracted(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for i in range(b):
        out[0] = out[0] * 10 + (b - i) % 7


@cute.jit
def counter_squared(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for i in range(b):
        out[0] = out[0] * 10 + i * i % 7


@cute.jit
def counter_with_start_and_step(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    """https://github.com/NVIDIA/cutlass/issues/2723"""
    for i in range(a + 4, 4 * b, 5):
        out[0] = out[0] * 10 + i % 7
        out[1] = out[1] * 10 + i % 3
        out[2] = out[2] * 10 + i // 7


@cute.jit
def counters_of_two_loops(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for i in range(a):
        for j in range(b):
            out[0] = out[0] * 3 + (i + j) % 7
