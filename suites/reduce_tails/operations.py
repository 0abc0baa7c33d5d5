"""What each reduction starts from, how it combines, and what would spoil it."""

from typing import Any

import tilelang.language as T

#: Padding that changes the result if it gets in. It is exact in every dtype.
SPOILER = {"max": 512.0, "min": -512.0, "absmax": -512.0, "sum": 512.0, "softmax": 512.0}


def identity(op: str, dtype: str) -> Any:
    if op in ("sum", "absmax"):
        return T.cast(0, dtype)
    return T.cast(T.infinity("float32") if op == "min" else -T.infinity("float32"), dtype)


def combine(op: str, left: Any, right: Any) -> Any:
    """Of two partial results."""
    if op == "sum":
        return left + right
    return T.min(left, right) if op == "min" else T.max(left, right)
