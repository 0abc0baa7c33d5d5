"""Runs a module of programs as plain Python, which is their reference."""

import builtins
import functools
import inspect
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np


class _Registers(np.ndarray[Any, Any]):
    def load(self) -> Any:
        return np.array(self)

    def store(self, values: Any) -> None:
        self[:] = values


def _range(*bounds: int, **_hints: Any) -> range:
    return range(*bounds)


_CUTLASS = SimpleNamespace(
    Boolean=bool,
    Float32=float,
    Int32=int,
    Int64=int,
    Uint32=int,
    const_expr=lambda value: value,
    range=_range,
    range_constexpr=_range,
    cute=SimpleNamespace(
        Tensor=list,
        jit=lambda function: function,
        make_rmem_tensor=lambda size, _dtype: np.zeros(size, np.int64).view(_Registers),
    ),
)


def _import(name: str, *args: Any) -> Any:
    return _CUTLASS if name.partition(".")[0] == "cutlass" else builtins.__import__(name, *args)


@functools.cache
def interpreted(module: ModuleType) -> dict[str, Any]:
    """The module's names, from a second run of its source in which the DSL takes no part."""
    names = {"__name__": module.__name__, "__builtins__": vars(builtins) | {"__import__": _import}}
    exec(compile(inspect.getsource(module), inspect.getfile(module), "exec"), names)
    return names


def programs_of(module: ModuleType) -> list[str]:
    return [
        name
        for name, value in interpreted(module).items()
        if inspect.isfunction(value) and value.__module__ == module.__name__ and name[0] != "_"
    ]
