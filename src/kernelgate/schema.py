"""Dataclasses to and from JSON or TOML data, checked against their annotations."""

import dataclasses
import functools
import types
import typing
from collections.abc import Mapping
from enum import Enum
from typing import Any, TypeVar

T = TypeVar("T")

_hints = functools.cache(typing.get_type_hints)


def dump(value: Any) -> Any:
    """Plain data. Fields at their defaults are left out."""
    if dataclasses.is_dataclass(value):
        pairs = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {field.name: dump(item) for field, item in pairs if item != field.default}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return {dump(key): dump(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [dump(item) for item in value]
    return value


def load(kind: type[T], data: object, *, strict: bool = False) -> T:
    """Raises ValueError naming the field at fault. `strict` refuses unknown fields too."""
    return typing.cast(T, _load(kind, data, "the entry", strict))


def _load(kind: Any, data: object, name: str, strict: bool) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if data is None else _load(arguments[0], data, name, strict)
    if origin is tuple:
        return tuple(_load(arguments[0], item, name, strict) for item in _as(list, data, name))
    if origin is Mapping:
        items = _as(dict, data, name).items()
        return {key: _load(arguments[1], item, name, strict) for key, item in items}
    if dataclasses.is_dataclass(kind):
        return _load_fields(kind, _as(dict, data, name), strict)
    if issubclass(kind, Enum):
        try:
            return kind(data)
        except ValueError:
            raise ValueError(f"unknown {name} {data!r:.60}") from None
    return _as(kind, float(data) if kind is float and type(data) is int else data, name)


def _load_fields(kind: Any, data: dict[str, object], strict: bool) -> Any:
    hints = _hints(kind)
    if strict and (unknown := data.keys() - hints.keys()):
        raise ValueError(f"unknown field {min(unknown)!r}")
    values = {}
    for field in dataclasses.fields(kind):
        if data.get(field.name) is not None:
            values[field.name] = _load(hints[field.name], data[field.name], field.name, strict)
        elif field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise ValueError(f"{field.name} is missing")
    return kind(**values)


def _as(kind: type[T], data: object, name: str) -> T:
    if not isinstance(data, kind):
        raise ValueError(f"{name} must be of type {kind.__name__}, not {data!r:.60}")
    return data
