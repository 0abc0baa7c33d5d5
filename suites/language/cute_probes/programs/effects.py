"""Side effects, which must happen as often as in Python, and in the same order.

The DSL evaluates the right side of a dynamic `and` or `or` whatever the left one gives, so no
program here depends on its being skipped.
"""

import cutlass.cute as cute
from cutlass import Int32


def _noted(out: cute.Tensor, mark: int, value: Int32) -> Int32:
    """Appends a digit to `out[7]`."""
    out[7] = out[7] * 10 + mark
    return value


@cute.jit
def result_used_twice(
    a: Int32, b: Int32, c: Int32, out: cute.Tensor, mutant: str | None = None
) -> None:
    value = _noted(out, 1, a)
    _noted(out, 2, b)
    out[0] = value
    out[1] = _noted(out, 1, a) if mutant == "evaluated_again" else value


@cute.jit
def in_conditions(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    if _noted(out, 1, a) > 2:
        _noted(out, 2, a)
    elif _noted(out, 3, b) > 2:
        _noted(out, 4, a)
    elif not _noted(out, 5, c) > 0:
        _noted(out, 6, a)


@cute.jit
def in_while_condition(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    while _noted(out, 1, a) < b:
        a += _noted(out, 2, Int32(3))


@cute.jit
def in_loop_bounds(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for i in range(_noted(out, 1, a), _noted(out, 2, b), _noted(out, 3, c)):
        out[0] += i
    for i in range(_noted(out, 4, b)):
        out[1] += i


@cute.jit
def in_conditional_expression(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    out[0] = _noted(out, 2, a) if _noted(out, 1, c) > 0 else _noted(out, 3, b)


@cute.jit
def in_comparison_and_builtins(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    out[0] = Int32(_noted(out, 1, a) < _noted(out, 2, b) < c)
    out[1] = max(_noted(out, 3, a), _noted(out, 4, b))
    out[2] = Int32(_noted(out, 5, a) in (b, c))


@cute.jit
def in_subscripts(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    out[_noted(out, 1, a & 3)] += _noted(out, 2, b)
    if c > 0:
        out[_noted(out, 4, b & 3)] = _noted(out, 3, c)


@cute.jit
def left_of_boolean_operator(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    out[0] = Int32(_noted(out, 1, a) > 0 and b > 0)
    out[1] = Int32(_noted(out, 2, a) > 0 or b > 0)


@cute.jit
def right_of_boolean_operator(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    out[0] = Int32(c != 0 and _noted(out, 1, a) > 0)
    out[1] = Int32(c == 0 or _noted(out, 2, a) > 0)
    for static in (False, True):
        out[2] += Int32(static and _noted(out, 3, a) > 0)
        out[3] += Int32(static or _noted(out, 4, a) > 0)


@cute.jit
def stores_that_may_alias(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    before = out[a & 3]
    out[a & 3] = c
    out[b & 3] = 50
    out[4], out[5] = before, out[a & 3]
    for i in range(b):
        out[i & 3] += out[a & 3]
