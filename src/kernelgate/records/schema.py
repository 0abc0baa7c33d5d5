"""Dataclasses to and from JSON or TOML data, checked against their annotations."""

import dataclasses
import functools
import json
import sys
import types
import typing
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, TypeVar

T = TypeVar("T")

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


def dump(value: Any) -> Any:
    """Convert to plain data. Fields at their defaults are left out."""
    if type(value) in _JSON_TYPES:
        return value
    if dataclasses.is_dataclass(value):
        return {
            name: dump(item)
            for name, default in _defaults(value.__class__).items()
            if (item := getattr(value, name)) != default
        }
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return {dump(key): dump(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [dump(item) for item in value]
    return value


def load(kind: type[T], data: object, *, strict: bool = False, finite: bool = False) -> T:
    """Convert plain data to `kind`, or raise a ValueError that names the bad field.

    `strict` refuses unknown fields too, and `finite` refuses NaN and the infinities.
    """
    return typing.cast(T, _loader(typing.cast(Any, kind), "the entry", strict, finite)(data))


def json_schema(kind: Any) -> dict[str, Any]:
    """The JSON Schema of `dump`'s output. It admits further fields, as readers do."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return json_schema(arguments[0])  # None is a default, and so is left out.
    if origin is tuple:
        return {"type": "array", "items": json_schema(arguments[0])}
    if origin is Mapping:
        keys, values = map(json_schema, arguments)
        return {"type": "object", "propertyNames": keys, "additionalProperties": values}
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        properties = {name: json_schema(hint) for name, hint in hints.items()}
        return {"type": "object", "required": _required(kind), "properties": properties}
    if kind is Any:
        return {}
    if issubclass(kind, Enum):
        return {"enum": [member.value for member in kind]}
    return {"type": _JSON_TYPES[kind]}


@functools.cache
def _defaults(kind: Any) -> dict[str, Any]:
    return {field.name: field.default for field in dataclasses.fields(kind)}


def _required(kind: Any) -> list[str]:
    fields = dataclasses.fields(kind)
    return [f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING]


@functools.cache
def _loader(kind: Any, name: str, strict: bool, finite: bool) -> Callable[[Any], Any]:
    """Build the function that loads `kind`. It is cached, since a report loads 100,000 cases."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        present = _loader(arguments[0], name, strict, finite)
        return lambda data: None if data is None else present(data)
    if origin is tuple:
        item = _loader(arguments[0], name, strict, finite)
        return lambda data: tuple(map(item, _as(list, name, data)))
    if origin is Mapping:
        value = _loader(arguments[1], name, strict, finite)
        return lambda data: {key: value(each) for key, each in _as(dict, name, data).items()}
    if dataclasses.is_dataclass(kind):
        return _fields_loader(kind, name, strict, finite)
    if kind is Any:
        return lambda data: json.loads(json.dumps(data, allow_nan=not finite))
    if issubclass(kind, Enum):
        return functools.partial(_member, kind, name)
    if kind is float:
        return functools.partial(_number, name, finite)
    return functools.partial(_as, kind, name)


def _fields_loader(kind: Any, name: str, strict: bool, finite: bool) -> Callable[[Any], Any]:
    hints, required = typing.get_type_hints(kind), _required(kind)
    loaders = {field: _loader(hints[field], field, strict, finite) for field in _defaults(kind)}
    plain = {f: each for each in (str, int, bool) for f in hints if hints[f] in (each, each | None)}

    def load_fields(data: Any) -> Any:
        items = _as(dict, name, data).items()
        if strict and (unknown := data.keys() - loaders.keys()):
            raise ValueError(f"unknown field {min(unknown)!r}")
        values = {
            key: each if type(each) is plain.get(key) else loaders[key](each)
            for key, each in items
            if each is not None and key in loaders
        }
        for field in required:
            if field not in values:
                raise ValueError(f"{field} is missing")
        return kind(**values)

    return load_fields


def _member(kind: type[Enum], name: str, data: object) -> Enum:
    try:
        return kind(data)
    except ValueError:
        raise ValueError(f"unknown {name} {data!r:.60}") from None


def _number(name: str, finite: bool, data: Any) -> float:
    number = data if type(data) in (float, int) else _as(float, name, data)
    if (finite or type(number) is int) and not abs(number) <= sys.float_info.max:
        raise ValueError(f"{name} must be finite")
    return float(number)


def _as(kind: type[T], name: str, data: object) -> T:
    if not isinstance(data, kind):
        raise ValueError(f"{name} must be of type {kind.__name__}, not {data!r:.60}")
    return data
