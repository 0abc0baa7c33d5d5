"""Python's rarer statements, and loops of at most one trip, as idioms like those of control.py."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import tilelang.language as T

from kernelgate.suites.language.tilelang_probes.control import Builder, per_thread
from kernelgate.suites.language.tilelang_probes.probe import Program

STATEMENTS: list[Builder] = []


def statement(answer: Callable[[int, int], Sequence[int]]) -> Callable[[Any], Builder]:
    def register(body: Callable[..., None]) -> Builder:
        STATEMENTS.append(functools.wraps(body)(lambda: per_thread(T.macro(body), answer)))
        return STATEMENTS[-1]

    return register


@statement(lambda a, b: [a if 0 <= a < 3 else -1])
def else_of_for(a: Any, b: Any, y: Any, t: Any) -> None:
    for k in T.serial(3):
        if k == a:
            y[t, 0] = k
            break
    else:
        y[t, 0] = -1


@statement(lambda a, b: [max(a, 0), b])
def else_of_while(a: Any, b: Any, y: Any, t: Any) -> None:
    while y[t, 0] < a:
        y[t, 0] += 1
    else:
        y[t, 1] = b


@statement(lambda a, b: [a if 0 <= a < 3 else -1])
def default_before_a_search(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0] = -1
    for k in T.serial(3):
        if k == a:
            y[t, 0] = k
            break


@statement(lambda a, b: [a + b, a + b, a - b, b])
def chained_and_annotated_assignments(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0] = y[t, 1] = a + b
    difference: Any = a - b
    (y[t, 2], y[t, 3]), _ = (difference, b), a


@statement(lambda a, b: [(a - b) * 3 // 2, a % 3, ((a & 6) | 1) ^ b, (a + 8) << 2 >> 1])
def augmented_assignments(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0], y[t, 1], y[t, 2], y[t, 3] = a, a, a, a + 8
    y[t, 0] -= b
    y[t, 0] *= 3
    y[t, 0] //= 2
    y[t, 1] %= 3
    y[t, 2] &= 6
    y[t, 2] |= 1
    y[t, 2] ^= b
    y[t, 3] <<= 2
    y[t, 3] >>= 1


@statement(lambda a, b: [a + b, 2 * (a + b), 3 * a + 3 * b])
def assignment_expression_and_comprehension(a: Any, b: Any, y: Any, t: Any) -> None:
    y[t, 0] = (both := a + b)
    y[t, 1] = 2 * both
    y[t, 2] = sum([a + k * b for k in (0, 1, 2)])


@statement(lambda a, b: [a, a + b])
def try_and_finally(a: Any, b: Any, y: Any, t: Any) -> None:
    try:
        y[t, 0] = a
    finally:
        y[t, 1] = y[t, 0] + b


#: Each takes a number and a `min`, Python's or TileLang's, and gives a count of at most 1 or 2.
TRIPS = {
    "least": lambda n, least: least(n, 1),
    "remainder": lambda n, least: n % 2,
    "one_tile": lambda n, least: (least(n, 4) + 3) // 4,
    "two_tiles": lambda n, least: (least(n, 8) + 3) // 4,
}


def short_loop(trips: str, loop: str) -> Program:
    """The compiler can bound the count from above, but must still test for a count of 0."""

    @T.macro
    def body(a: Any, b: Any, y: Any, t: Any) -> None:
        for _ in getattr(T, loop)(TRIPS[trips](a, T.min)):
            y[t, 0] += 1

    return per_thread(body, lambda a, b: [len(range(TRIPS[trips](a, min)))])


def left_early(exit: str, trips: int) -> Program:
    """The `exit` belongs to the inner loop, so the outer one counts each of its own trips."""

    @T.macro
    def body(a: Any, b: Any, y: Any, t: Any) -> None:
        for _outer in T.serial(3):
            for _inner in T.serial(trips):
                if a > 0:
                    if exit == "break":
                        break
                    elif exit == "continue":
                        continue
                    else:
                        T.loop_break()
                y[t, 0] += 1
            y[t, 1] += 1

    return per_thread(body, lambda a, b: [3 * trips * (a <= 0), 3])
