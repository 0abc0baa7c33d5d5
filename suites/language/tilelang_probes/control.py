"""Traced control flow must mean what the same Python means, or be refused.

Each idiom runs in one thread for each pair (a, b) of VALUES. It writes its own row `y[t]`, which
starts as zeros, and its decorator holds the first entries that the row must end with.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tilelang.language as T
import torch
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.probe import Program

VALUES = (-7, -2, -1, 0, 1, 2, 3, 8)
PAIRS = list(itertools.product(VALUES, VALUES))
WIDTH = 4
Builder = Callable[..., Program]
IDIOMS: list[Builder] = []


def idiom(answer: Callable[[int, int], Sequence[int]]) -> Callable[[Callable[..., None]], Builder]:
    def register(body: Callable[..., None]) -> Builder:
        @functools.wraps(body)
        def builder(**switches: str) -> Program:
            return per_thread(functools.partial(T.macro(body), **switches), answer)

        IDIOMS.append(builder)
        return builder

    return register


def per_thread(body: Callable[..., None], answer: Callable[[int, int], Sequence[int]]) -> Program:
    """Runs the macro `body` in one thread for each pair."""
    threads = len(PAIRS)

    @T.prim_func
    def main(x: T.Tensor((threads, 2), "int32"), y: T.Tensor((threads, WIDTH), "int32")) -> None:
        with T.Kernel(1, threads=threads):
            t = T.get_thread_binding()
            a = x[t, 0]
            b = x[t, 1]
            body(a, b, y, t)

    def reference(x: Tensor, y: Tensor) -> dict[str, Tensor]:
        rows = torch.tensor([list(map(int, answer(a, b))) for a, b in x.tolist()])
        y[:, : rows.shape[1]] = rows
        return {"y": y}

    return Program(
        main, reference, lambda: {"x": torch.tensor(PAIRS), "y": torch.zeros(threads, WIDTH)}
    )


def _digits(values: range) -> int:
    """Tells the values and their order."""
    return sum((value + 8) * place for place, value in enumerate(values, 1))


@idiom(lambda a, b: [(0, 1, 1, 2, 3, 5, 8, 13, 21)[max(a, 0)]])
def variables_assigned_together(a: Any, b: Any, y: Any, t: Any, mutant: str = "") -> None:
    now = T.alloc_var("int32", init=0)
    then = T.alloc_var("int32", init=1)
    for _ in T.serial(a):
        if mutant == "assigned_in_turn":
            now = then
            then = now + then
        else:
            now, then = then, now + then
    y[t, 0] = now


@idiom(lambda a, b: [b, a])
def elements_swapped(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0] = a
    y[t, 1] = b
    y[t, 0], y[t, 1] = y[t, 1], y[t, 0]


@idiom(lambda a, b: [b, a, a + 1, a * (b > 0)])
def name_keeps_the_old_value(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0] = a
    old = y[t, 0]
    y[t, 0] = b
    y[t, 1] = old
    moving = T.alloc_var("int32")
    moving = a
    if b > 0:
        held = moving + 0
        moving += 1
        y[t, 3] = held
    y[t, 2] = T.if_then_else(b > 0, moving, moving + 1)


@idiom(lambda a, b: [a + 5 * (b > 0), a * (b > 0)])
def name_bound_before_an_atomic(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0] = a
    if b > 0:
        old = y[t, 0]
        T.atomic_add(y[t, 0], 5)
        y[t, 1] = old


@idiom(lambda a, b: [b if a > 0 else a, a > 0 and b > 0])
def condition_tested_again(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0] = a
    if y[t, 0] > 0:
        y[t, 0] = b
    if y[t, 0] > 0:
        y[t, 1] = 1


@idiom(lambda a, b: [min(a, 0), a > 0, b * (a > 0)])
def branch_clears_its_condition(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0] = a
    if y[t, 0] > 0:
        y[t, 0] = 0
        y[t, 1] = 1
        y[t, 2] = b


@idiom(lambda a, b: [min(a, 0) if a < 5 else a - 5, min(max(a, 0), 5)])
def loop_changes_its_condition(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0] = a
    for _ in T.serial(5):
        if y[t, 0] > 0:
            y[t, 1] += 1
            T.atomic_add(y[t, 0], -1)


@idiom(lambda a, b: [max(a, 0), min(a, 0)])
def loop_changes_its_bound(a: Any, b: Any, y: Any, t: Any) -> None:
    left = T.alloc_var("int32")
    left = a
    for _ in range(left):
        left -= 1
        y[t, 0] += 1
    y[t, 1] = left


@idiom(lambda a, b: [1 if a > b else 2 if a == b else 3 if a < 0 else 9, max(a, b)])
def branches_join(a: Any, b: Any, y: Any, t: Any) -> None:
    taken = T.alloc_var("int32", init=9)
    if a > b:
        taken = 1
    elif a == b:
        taken = 2
    elif a < 0:
        taken = 3
    y[t, 0] = taken
    y[t, 1] = a if a > b else b


@idiom(lambda a, b: [min(a, 2)])
def name_rebound_in_a_branch(a: Any, b: Any, y: Any, t: Any) -> None:
    value = a + 0 * b
    if value > 2:
        value = 2
    y[t, 0] = value


@idiom(lambda a, b: [-2 < a <= b, not (a > 0 or b > 0), b != 0 and a // b > 0, (a > 0) != (b > 0)])
def conditions_combine(a: Any, b: Any, y: Any, t: Any) -> None:
    if -2 < a <= b:
        y[t, 0] = 1
    if not (a > 0 or b > 0):
        y[t, 1] = 1
    if b != 0 and a // b > 0:
        y[t, 2] = 1
    if (a > 0) != (b > 0):
        y[t, 3] = 1


@idiom(lambda a, b: [sum(k for k in range(1, (a if a > 0 else 7)) if k != b and k < 7)])
def while_breaks_and_continues(a: Any, b: Any, y: Any, t: Any) -> None:
    k = T.alloc_var("int32", init=0)
    while k < 6:
        k += 1
        if k == a:
            break
        if k == b:
            continue
        y[t, 0] += k


@idiom(lambda a, b: [3 * sum(k + 1 for k in range(a if 0 <= a < 4 else 4) if k != b), 3])
def break_leaves_the_inner_loop(a: Any, b: Any, y: Any, t: Any) -> None:
    for _outer in T.serial(3):
        for k in T.serial(4):
            if k == a:
                break
            if k == b:
                continue
            y[t, 0] += k + 1
        y[t, 1] += 1


@T.macro
def _note(y: Any, t: Any, column: int, value: Any) -> None:
    """Adds the value to `_digits` of those before it. The last column counts them."""
    y[t, WIDTH - 1] += 1
    y[t, column] += (value + 8) * y[t, WIDTH - 1]


@idiom(lambda a, b: [_digits(range(a, b, 3)), _digits(range(a, b, -2)), _digits(range(a, b))])
def loops_step(a: Any, b: Any, y: Any, t: Any) -> None:
    for k in T.serial(a, b, 3):
        _note(y, t, 0, k)
    y[t, WIDTH - 1] = 0
    for k in T.serial(a, b, -2):
        _note(y, t, 1, k)
    y[t, WIDTH - 1] = 0
    for k in T.serial(a, b):
        _note(y, t, 2, k)
    y[t, WIDTH - 1] = 0


@idiom(lambda a, b: [_digits(range(1, 8, 3)), _digits(range(2, 5)), 0])
def unrolled_loops_step(a: Any, b: Any, y: Any, t: Any) -> None:
    for k in T.unroll(1, 8, 3):
        _note(y, t, 0, k)
    y[t, WIDTH - 1] = 0
    for k in T.unroll(2, 5, explicit=True):
        _note(y, t, 1, k)
    y[t, WIDTH - 1] = 0
    for k in T.unroll(3, 3, 2, explicit=True):
        _note(y, t, 2, k)


@idiom(lambda a, b: [3 * (5 + a), 3 * b + 3, -3 + a])
def variable_starts_afresh(a: Any, b: Any, y: Any, t: Any) -> None:
    for k in T.serial(3):
        constant = T.alloc_var("int32", init=5)
        computed = T.alloc_var("int32", init=b + k)
        constant += a
        y[t, 0] += constant
        y[t, 1] += computed
    negative = T.alloc_var("float32", init=-1.5)
    y[t, 2] = T.cast(negative * 2, "int32") + a


@idiom(lambda a, b: [3 * (0 + 1), 0 + 1 + 2, a + b, 2 * a])
def names_are_shadowed(a: Any, b: Any, y: Any, t: Any) -> None:
    for i in T.serial(3):
        outer = i + 0 * b
        for i in T.serial(2):
            y[t, 0] += i
        y[t, 1] += outer
    value = a * 2
    doubled = value + 0 * b
    value = a + b
    y[t, 2] = value
    y[t, 3] = doubled


@dataclass(frozen=True)
class _Cursor:
    position: Any
    step: Any

    def moved(self) -> "_Cursor":
        return _Cursor(self.position + self.step, self.step)


@idiom(lambda a, b: [a + 3 * b, a + 2 * b])
def object_rebuilt_in_a_loop(a: Any, b: Any, y: Any, t: Any) -> None:
    position = T.alloc_var("int32")
    position = a
    for _ in T.serial(3):
        position = _Cursor(position, b).moved().position
    y[t, 0] = position
    y[t, 1] = _Cursor(a, b).moved().moved().position


@T.macro
def _bump(target: T.Ref, by: Any) -> Any:
    target += by
    return target * 2


@T.macro
def _clobber(y: Any, t: Any, value: Any) -> None:
    y[t, 2] = 99
    y[t, 3] = value


@idiom(lambda a, b: [a + b, 2 * (a + b), 99, b])
def macro_takes_values_and_references(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0] = a
    y[t, 1] = _bump(y[t, 0], b)
    y[t, 2] = b
    _clobber(y, t, y[t, 2])


@idiom(lambda a, b: [3, 1 + 1, 3 * 2])
def ticket_used_never_twice_and_in_a_loop(a: Any, b: Any, y: Any, t: Any) -> None:
    _unused = T.atomic_add(y[t, 0], 1, return_prev=True)
    twice = T.atomic_add(y[t, 0], 1, return_prev=True)
    y[t, 1] = twice + twice
    looped = T.atomic_add(y[t, 0], 1, return_prev=True)
    for _ in T.serial(3):
        y[t, 2] += looped


@idiom(lambda a, b: [a + 1, a > 0, a > 0])
def ticket_as_a_condition(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0] = a
    if T.atomic_add(y[t, 0], 1, return_prev=True) > 0:
        y[t, 1] = 1
        y[t, 2] = 1


@idiom(lambda a, b: [2, 0, a])
def ticket_as_an_index(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0] = 1
    y[t, T.atomic_add(y[t, 0], 1, return_prev=True) + 1] = a


@idiom(lambda a, b: [a + 1, a % 3])
def ticket_as_a_dividend(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0] = a
    y[t, 1] = T.atomic_add(y[t, 0], 1, return_prev=True) % 3


@idiom(lambda a, b: [max(a, 0) + 1, max(a, 0)])
def tickets_until_none_is_left(a: Any, b: Any, y: Any, t: Any) -> None:
    ticket = T.alloc_var("int32")
    ticket = T.atomic_add(y[t, 0], 1, return_prev=True)
    while ticket < a:
        y[t, 1] += 1
        ticket = T.atomic_add(y[t, 0], 1, return_prev=True)
