"""Helpers that change their arguments, called inside a branch or a loop.

The DSL chooses what a branch or a loop carries by reading its body, where a helper's change does
not show.
"""

from typing import Any

import cutlass.cute as cute
from cutlass import Int32


@cute.jit
def _put(slots: Any, value: Int32) -> None:
    slots[0] = value


@cute.jit
def _put_if_positive(slots: Any, test: Int32, value: Int32) -> None:
    if test > 0:
        slots[0] = value


def _with_first(slots: list[Int32], value: Int32) -> list[Int32]:
    return [value, *slots[1:]]


@cute.jit
def list_reset_in_branch(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    slots = [a]
    if b > 0:
        _put(slots, Int32(7))
    out[0] = slots[0]


@cute.jit
def list_reset_in_loop(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    slots = [a]
    for _ in range(b):
        _put(slots, c)
    out[0] = slots[0]


@cute.jit
def dictionary_reset_in_while(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    slots = {0: a}
    while b > 0:
        _put(slots, c)
        b -= 1
    out[0] = slots[0]


@cute.jit
def list_added_to_in_loop(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    slots = [a]
    for _ in range(b):
        _put(slots, slots[0] + c)
    out[0] = slots[0]


@cute.jit
def branch_inside_helper(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    slots = [a]
    _put_if_positive(slots, b, c)
    out[0] = slots[0]


@cute.jit
def list_also_assigned_in_branch(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    slots = [a, a]
    if b > 0:
        _put(slots, Int32(7))
        slots[1] = c
    out[0], out[1] = slots


@cute.jit
def list_returned_by_helper(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    slots = [a]
    if c > 0:
        slots = _with_first(slots, Int32(7))
    for _ in range(b):
        slots = _with_first(slots, slots[0] + c)
    out[0] = slots[0]


@cute.jit
def registers_changed_by_helper(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    slots = cute.make_rmem_tensor(1, Int32)
    _put(slots, a)
    if c > 0:
        _put(slots, Int32(7))
    for _ in range(b):
        _put(slots, slots[0] + c)
    out[0] = slots[0]
