"""Literals at the edges of each type, and expressions that the compiler works out itself."""

import math
from collections.abc import Callable
from typing import Any

import tilelang.language as T
import torch
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.probe import Program, unrolled

LANES = 8


def literals(dtype: str, kind: str) -> Program:
    """Each value is stored by single threads in `single`, and as a vector in `filled`."""
    values, kept = _values(dtype, kind), getattr(torch, dtype)
    shape = (len(values), LANES)

    @T.macro
    def store(row: int, value: Any, single: Any, filled: Any) -> None:
        if T.get_thread_binding() < LANES:
            single[row, T.get_thread_binding()] = value
        if T.get_thread_binding() == 0:
            for lane in T.vectorized(LANES):
                filled[row, lane] = value

    @T.prim_func
    def main(single: T.Tensor(shape, dtype), filled: T.Tensor(shape, dtype)) -> None:
        with T.Kernel(1, threads=32):
            unrolled(store, [getattr(T, dtype)(each) for each in values], single, filled)

    wide = torch.float64 if kept.is_floating_point else torch.int64
    want = torch.tensor(values, dtype=wide).to(kept).to(wide)[:, None].expand(shape)
    return Program(main, lambda: {"single": want, "filled": want}, signed_zero=True)


def _values(dtype: str, kind: str) -> list[Any]:
    if kind == "limits":
        limits = torch.iinfo(getattr(torch, dtype))
        most = min(limits.max, 2**63 - 1)  # A literal of the compiler holds no more.
        return [limits.min, limits.min + 1, most // 2 + 1, most]
    info = torch.finfo(getattr(torch, dtype))
    return {
        "normal": [0.1, -1 / 3, 1 + info.eps, info.tiny, -0.0, math.inf],
        "largest": [info.max, -info.max],
        "exact_subnormal": [info.tiny / 2, -info.tiny * info.eps],
        "rounded_subnormal": [info.tiny * 0.7, -info.tiny / 30],
    }[kind]


#: Each takes two constants, as Python's integers or as TileLang's.
INTEGER_FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    "quotient": lambda a, b: a // b,
    "remainder": lambda a, b: a % b,
    "shifted": lambda a, b: a >> 1,
    "masked": lambda a, b: a & b,
    "product": lambda a, b: a * b - a,
}


def folded_integers(dtype: str) -> Program:
    pairs = [(a, b) for a in (-7, -6, 0, 7) for b in (-2, 3)]
    typed = getattr(T, dtype)

    @T.macro
    def store(place: int, value: Any, y: Any) -> None:
        y[place // len(pairs), place % len(pairs)] = value

    def results(convert: Any) -> list[Any]:
        return [fold(convert(a), convert(b)) for fold in INTEGER_FOLDS.values() for a, b in pairs]

    @T.prim_func
    def main(y: T.Tensor((len(INTEGER_FOLDS), len(pairs)), dtype)) -> None:
        with T.Kernel(1, threads=1):
            unrolled(store, results(typed), y)

    want = torch.tensor(results(int)).view(len(INTEGER_FOLDS), -1)
    return Program(main, lambda: {"y": want}, parts=list(INTEGER_FOLDS))


#: In real numbers each is a constant or `x`, whatever `x` is.
IDENTITIES: dict[str, Callable[[Any], Any]] = {
    "times_zero": lambda x: x * 0.0,
    "minus_itself": lambda x: x - x,
    "times_one": lambda x: x * 1.0,
}


def identities(values: str) -> Program:
    """A negative input is `masked` with an infinity, of which the first two identities are NaN."""
    given = [1.0, 2.5, 7.0, -1.0 if values == "masked" else 0.0]

    @T.macro
    def store(row: int, identity: Any, held: Any, y: Any) -> None:
        y[row, T.get_thread_binding()] = identity(held[0])

    @T.prim_func
    def main(x: T.Tensor((4,), "float32"), y: T.Tensor((len(IDENTITIES), 4), "float32")) -> None:
        with T.Kernel(1, threads=4):
            held = T.alloc_local((1,), "float32")
            value = x[T.get_thread_binding()]
            held[0] = T.if_then_else(value < 0, T.infinity("float32"), value)
            unrolled(store, IDENTITIES.values(), held, y)

    def reference(x: Tensor) -> dict[str, Tensor]:
        held = x.masked_fill(x < 0, math.inf)
        return {"y": torch.stack([identity(held) for identity in IDENTITIES.values()])}

    return Program(main, reference, lambda: {"x": torch.tensor(given)}, parts=list(IDENTITIES))


def negated_comparison(form: str) -> Program:
    """A NaN is not less than 1. The `form` negates with `not`, or `swapped` branches."""

    @T.prim_func
    def main(x: T.Tensor((4,), "float32"), y: T.Tensor((4,), "int32")) -> None:
        with T.Kernel(1, threads=4):
            t = T.get_thread_binding()
            if form == "not":
                y[t] = T.if_then_else(not x[t] < 1.0, 1, 0)
            else:
                y[t] = T.if_then_else(x[t] < 1.0, 0, 1)

    given = torch.tensor([0.0, 1.0, math.inf, math.nan])
    return Program(main, lambda x: {"y": (~(x < 1)).long()}, lambda: {"x": given})


def reinterpreted(value: float) -> Program:
    """A float64 is written as its bits, which for 0 would fit an int32."""
    want = torch.tensor([value], dtype=torch.float64)

    @T.prim_func
    def main(y: T.Tensor((1,), "float64")) -> None:
        with T.Kernel(1, threads=1):
            y[0] = T.reinterpret(value=T.int64(int(want.view(torch.int64))), dtype="float64")

    return Program(main, lambda: {"y": want})
