"""An operator on a vector, whose result is used again without naming its type."""

from collections.abc import Callable
from typing import Any

import cutlass.cute as cute

from kernelgate.suites.language.cute_probes.launching import TYPES, Kernel, array, compile_kernel

WIDTH = 8

#: Each takes two vectors, or two Python integers. The second holds ones.
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": lambda a, one: a + one,
    "xor": lambda a, one: a ^ one,
    "neg": lambda a, one: -a,
    "abs": lambda a, one: abs(a),
    "invert": lambda a, one: ~a,
    "lshift": lambda a, one: a << one,
    "rshift": lambda a, one: a >> one,
}


def build(name: str, dtype: str, use: str) -> Kernel:
    """The result is `stored` as it is, or `halved` by a shift, which shows its sign."""
    return compile_kernel(_use, dtype, dtype, threads=1, name=name, dtype=TYPES[dtype], use=use)


def _use(x: cute.Pointer, out: cute.Pointer, name: str, dtype: Any, use: str) -> None:
    one = cute.full(WIDTH, 1, dtype)
    result = OPERATORS[name](cute.TensorSSA(array(x, WIDTH).load(), (WIDTH,), dtype), one)
    if use == "halved":
        result = cute.TensorSSA(result >> 1, (WIDTH,), dtype)
    array(out, WIDTH).store(result)
