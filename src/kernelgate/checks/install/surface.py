"""Reads the public names of a module, and how each is called."""

import functools
import importlib
import inspect
import sys
import warnings
from collections.abc import Iterator
from enum import Enum
from types import ModuleType
from typing import Any

from kernelgate.case import evidence
from kernelgate.case.phases import phase

_MISSING = object()
#: A name that comes from these packages is an import of the module, and not its API.
_FOREIGN = sys.stdlib_module_names | {"numpy", "torch", "typing_extensions"}


def keep_surface(module: str) -> dict[str, str]:
    """Put the module's public names and signatures in the case's record, and return them."""
    evidence.attach_install()
    with phase("import"), warnings.catch_warnings(action="ignore"):
        names = dict(sorted(_entries(importlib.import_module(module))))
    evidence.attach_install({module: names})
    return names


def _entries(module: ModuleType) -> Iterator[tuple[str, str]]:
    declared = _declared_names(module)
    for name in {*dir(module), *declared}:
        value = _public(module, name)
        # A package has as attributes just those submodules that something has imported so far.
        if value is _MISSING or inspect.ismodule(value) or _is_foreign(value):
            continue
        yield name, "" if isinstance(value, type(Enum)) else _signature(value)
        # A star import leaks classes, whose members would fill half of the record.
        if inspect.isclass(value) and (name in declared or _is_defined_in(value, module)):
            for member in dir(value):
                found = _public(value, member)
                if found is not _MISSING and not _is_foreign_member(value, member):
                    yield f"{name}.{member}", _signature(found)


def _declared_names(module: ModuleType) -> set[str]:
    """The names in `__all__`, and in `__getattr__` or its tables, which hold deprecated ones."""
    code = getattr(vars(module).get("__getattr__"), "__code__", None)
    found: list[Any] = list(vars(module).get("__all__", ()))
    for value in (*code.co_consts, *map(vars(module).get, code.co_names)) if code else ():
        found += value if isinstance(value, dict | set | frozenset | tuple | list) else [value]
    return {name for name in found if isinstance(name, str) and name.isidentifier()}


def _public(owner: Any, name: str) -> Any:
    try:
        return _MISSING if name.startswith("_") else getattr(owner, name)
    except Exception:  # An attribute that cannot be read is not part of the API.
        return _MISSING


def _is_defined_in(kind: type, module: ModuleType) -> bool:
    return f"{kind.__module__}.".startswith(f"{module.__name__}.")


def _is_foreign(value: Any) -> bool:
    origin = getattr(value, "__module__", None)
    if inspect.isbuiltin(value) and origin is None:
        return False
    # A partial application or a union of types is the module's own, whatever its class.
    is_named = isinstance(getattr(value, "__qualname__", None), str) or origin == "__future__"
    return is_named and isinstance(origin, str) and origin.partition(".")[0] in _FOREIGN


def _is_foreign_member(kind: type, member: str) -> bool:
    owner = next((base for base in kind.__mro__ if member in vars(base)), kind)
    return _is_foreign(owner)


def _signature(value: Any) -> str:
    """As in `(a, /, b=, *, c, **d)`: no annotations, and no defaults, which may hold addresses."""
    # `inspect.signature` of a class depends on its metaclass, and on Python's version.
    if inspect.isclass(value) and inspect.isfunction(constructor := getattr(value, "__init__")):  # noqa: B009
        # The CuTe DSL gives some wrapped constructors an empty `__signature__`, for its docs.
        value = functools.partial(inspect.unwrap(constructor), None)
    try:
        parameters = inspect.signature(value).parameters.values()
    except Exception:  # It is not callable, or is compiled and has no signature.
        return ""
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in parameters
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=")
