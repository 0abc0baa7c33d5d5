"""Lets any check add to the record of the case that is running."""

from collections.abc import Callable
from typing import Any

_listeners: list[Callable[[dict[str, Any]], None]] = []


def attach(**fields: Any) -> None:
    """Set fields of the record's `Case`. They leave the process at once, so a crash keeps them."""
    for listener in _listeners:
        listener(fields)


def listen(listener: Callable[[dict[str, Any]], None]) -> None:
    _listeners.append(listener)
