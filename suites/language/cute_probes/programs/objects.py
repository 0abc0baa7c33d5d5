"""Containers and objects, which the DSL takes apart and rebuilds around every branch and loop."""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import cutlass.cute as cute
from cutlass import Int32


class _Counter:
    def __init__(self, count: Int32, log: cute.Tensor) -> None:
        self.count, self.log = count, log

    def add(self, amount: Int32) -> None:
        self.count = self.count + amount

    def take(self) -> Int32:
        self.count = self.count + 1
        return self.count

    @cute.jit
    def add_wrapping(self, amount: Int32) -> None:
        self.count += amount
        if self.count > 4:
            self.count = Int32(0)

    @cute.jit
    def log_then_add(self, amount: Int32) -> None:
        if amount > 0:
            self.log[7] = self.count
        self.count = self.count + amount

    @cute.jit
    def add_if_positive(self, amount: Int32) -> None:
        if amount > 0:
            self.add(amount)

    def __extract_mlir_values__(self) -> list[Any]:
        return [self.count.ir_value()]

    def __new_from_mlir_values__(self, values: list[Any]) -> Self:
        return type(self)(Int32(values[0]), self.log)


class _Pair(NamedTuple):
    low: Int32
    high: Int32


@dataclass(frozen=True)
class _Frozen:
    z: Int32
    y: Int32


@dataclass
class _Mutable:
    z: Int32
    y: Int32


@cute.jit
def nested_tuples(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    state, pair = (a, (b, c)), _Pair(a, c)
    for i in range(b):
        state = (state[1][1] + i, (state[0], state[1][0]))
        if i > a:
            pair = _Pair(pair.high, pair.low + i)
    out[0], out[1], out[2], out[3], out[4] = state[0], *state[1], pair.low, pair.high


@cute.jit
def list_items(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    items = [a, a, c]
    for i in range(b):
        items[0] += i
        if i > a:
            items[1], items[2] = items[2], items[0]
    out[0], out[1], out[2] = items


@cute.jit
def dictionary_items(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    items = {"z": a, "y": c}
    for i in range(b):
        items["z"] = items["z"] * 2 + i
    out[0], out[1] = items["z"], items["y"]


@cute.jit
def dictionary_in_another_order(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    items = {"z": a, "y": c}
    if a < b:
        items = {"y": items["z"], "z": b}
    out[0], out[1] = items["z"], items["y"]


@cute.jit
def frozen_dataclass(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    fixed, state = _Frozen(c, a), _Frozen(a, c)
    for i in range(b):
        state = replace(state, z=state.y + fixed.z, y=state.z + i)
    out[0], out[1], out[2] = state.z, state.y, fixed.y


@cute.jit
def assigned_fields(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    state, space = _Mutable(a, c), SimpleNamespace(z=c, y=a)
    for i in range(b):
        state.z += state.y
        if i > a:
            state.y = i
            space.z = space.z * 2 + space.y
    out[0], out[1], out[2], out[3] = state.z, state.y, space.z, space.y


@cute.jit
def method_in_each_construct(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    counter = _Counter(a, out)
    for i in range(b):
        counter.add_wrapping(i)
    out[0] = counter.count
    if c > 0:
        counter.add(c)
    else:
        counter.add_wrapping(b)
    out[1] = counter.count
    while counter.count < b and out[3] < 20:
        counter.add(Int32(2))
        out[3] += 1
    out[2] = counter.count


@cute.jit
def method_on_short_name(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    """Each name is a part of the word `self`."""
    s, el = _Counter(a, out), _Counter(c, out)
    for i in range(b):
        s.add(i)
        el.add(c)
    out[0], out[1] = s.count, el.count


@cute.jit
def field_set_after_branch(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    """https://github.com/NVIDIA/cutlass/issues/2647"""
    counter = _Counter(a, out)
    counter.log_then_add(b)
    counter.log_then_add(c)
    out[0] = counter.count


@cute.jit
def method_of_member(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    owner = _Mutable(_Counter(a, out), _Counter(c, out))
    for i in range(b):
        owner.z.add(i)
        if i > a:
            owner.y.add(owner.z.count)
    out[0], out[1] = owner.z.count, owner.y.count


@cute.jit
def method_in_while_condition(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    counter = _Counter(a, out)
    while out[0] + counter.take() < b:
        out[0] += 1
    out[1] = counter.count


@cute.jit
def second_name_for_object(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    counter = same = _Counter(a, out)
    if b > 0:
        counter.add(c)
    counter.add(Int32(1))
    out[0], out[1] = counter.count, same.count


@cute.jit
def method_calls_method_in_branch(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    counter = _Counter(a, out)
    counter.add_if_positive(b)
    out[0] = counter.count
