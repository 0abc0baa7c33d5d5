"""Each operator on each type, on the pairs of its edge values for which the answer is defined."""

import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cutlass
import cutlass.cute as cute
import torch
from cutlass import Constexpr, const_expr

from kernelgate.suites.language.cute_probes.launching import (
    TYPES,
    Kernel,
    array,
    compile_kernel,
    thread,
)
from kernelgate.suites.language.cute_probes.values import (
    FLOATS,
    INTEGERS,
    Number,
    assert_identical,
    dtype_of,
    edges,
    limits,
    tensor,
)
from kernelgate.testing import Gpu

THREADS = 192
#: Odd, so that a vector of a 16-bit type has both a packed pair and a remainder.
WIDTH = 3


@dataclass(frozen=True)
class Operator:
    traced: Callable[[Any, Any], Any]
    types: tuple[str, ...] = INTEGERS + FLOATS
    defined: Callable[[Any, Any, str], bool] = lambda a, b, name: True
    #: The answer in Python, where `traced` cannot give it.
    meaning: Callable[[Any, Any], Any] | None = None


def _divides(a: int, b: int, name: str) -> bool:
    return b != 0 and (a, b) != (limits(name)[0], -1)


def _shifts(a: int, b: int, name: str) -> bool:
    return 0 <= b < 8


def _ordered(a: Number, b: Number, name: str) -> bool:
    return a < b or b < a


def _signless(a: int, b: int, name: str) -> bool:
    return a >= 0 and b > 0


def _quotient(a: float, b: float) -> float:
    return float(torch.tensor(a, dtype=torch.float64) / b)


def _truncated_remainder(a: int, b: int) -> int:
    return abs(a) % abs(b) * (-1 if a < 0 else 1)


def _typed(a: Any, literal: int) -> Any:
    """A bare literal would widen a narrow type to 32 bits."""
    return a.dtype(literal) if hasattr(a, "dtype") else literal


OPERATORS = {
    "add": Operator(operator.add),
    "sub": Operator(operator.sub),
    "mul": Operator(operator.mul),
    "truediv": Operator(operator.truediv, FLOATS, meaning=_quotient),
    "floordiv": Operator(operator.floordiv, INTEGERS, _divides),
    "mod": Operator(operator.mod, INTEGERS, _signless),
    "and": Operator(operator.and_, INTEGERS),
    "or": Operator(operator.or_, INTEGERS),
    "xor": Operator(operator.xor, INTEGERS),
    **{name: Operator(getattr(operator, name)) for name in ("lt", "le", "gt", "ge", "eq", "ne")},
    "max": Operator(cutlass.max, defined=_ordered, meaning=max),
    "min": Operator(cutlass.min, defined=_ordered, meaning=min),
    "sub_from_literal": Operator(lambda a, b: _typed(a, 5) - a),
    "mul_by_literal": Operator(lambda a, b: a * _typed(a, 3)),
    "floordiv_by_4": Operator(lambda a, b: a // _typed(a, 4), INTEGERS),
    "floordiv_by_7": Operator(lambda a, b: a // _typed(a, 7), INTEGERS),
    "mod_by_7": Operator(lambda a, b: a % _typed(a, 7), INTEGERS, _signless),
    "lt_literal": Operator(lambda a, b: _typed(a, 3) < a),
    "neg": Operator(lambda a, b: -a),
    "abs": Operator(lambda a, b: abs(a)),
    "invert": Operator(lambda a, b: ~a, INTEGERS),
    "lshift": Operator(operator.lshift, INTEGERS, _shifts),
    "rshift": Operator(operator.rshift, INTEGERS, _shifts),
    "truncated_mod": Operator(operator.mod, INTEGERS, _divides, _truncated_remainder),
    "floored_mod": Operator(operator.mod, INTEGERS, _divides),
    "max_of_three": Operator(lambda a, b: cutlass.max(a, a, b), defined=_ordered, meaning=max),
}


def check_operators(
    gpu: Gpu, dtype: str, form: str, names: tuple[str, ...], options: str = ""
) -> None:
    """The `form` is `scalar` or `vector`."""
    kernel = gpu.build(_build, dtype, form, names, options)
    operands, wanted = [], []
    for each in map(OPERATORS.__getitem__, names):
        pairs = [(a, b) for a in edges(dtype) for b in edges(dtype) if each.defined(a, b, dtype)]
        pairs = list(itertools.islice(itertools.cycle(pairs), THREADS * WIDTH))
        operands.append(
            torch.stack([tensor(list(side), dtype) for side in zip(*pairs, strict=True)])
        )
        wanted.append(tensor([(each.meaning or each.traced)(*pair) for pair in pairs], dtype))
    out = gpu.output(len(names), THREADS * WIDTH, dtype=dtype_of(dtype))
    gpu.launch(kernel, gpu.input(torch.stack(operands)), out)
    for name, got, want in zip(names, out.cpu(), wanted, strict=True):
        assert_identical(got, want, name)


def _build(dtype: str, form: str, names: tuple[str, ...], options: str) -> Kernel:
    constants = {"dtype": TYPES[dtype], "form": form, "names": names}
    return compile_kernel(_apply, dtype, dtype, threads=THREADS, options=options, **constants)


@cute.jit
def _apply(
    operands: cute.Pointer, out: cute.Pointer, dtype: Constexpr, form: Constexpr, names: Constexpr
) -> None:
    sides = array(operands, len(names), 2, THREADS, WIDTH)
    for row, name in enumerate(names):
        a, b = sides[row, 0, thread(), None], sides[row, 1, thread(), None]
        result = array(out, len(names), THREADS, WIDTH)[row, thread(), None]
        traced = OPERATORS[name].traced
        # The type is named again, since a view may lose its sign: test_views.py judges that.
        if const_expr(form == "vector"):
            x, y = (cute.TensorSSA(side.load(), (WIDTH,), dtype) for side in (a, b))
            # Some operators give a plain vector, which cannot be stored.
            result.store(cute.TensorSSA(traced(x, y).to(dtype), (WIDTH,), dtype))
        else:
            for i in cutlass.range(WIDTH, unroll=1):
                result[i] = dtype(traced(dtype(a[i]), dtype(b[i])))
