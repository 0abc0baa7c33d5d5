"""Gives kernels names that stay the same when the mangling of their symbols changes."""

import re

MAX_NAME = 80


def cpp_name(symbol: str) -> str:
    """`space::kernel` of a C++ symbol, without its template arguments and parameters."""
    start = re.match(r"_Z(N?)L?", symbol)
    parts, rest = [], symbol[start.end() :] if start else ""
    while start and (length := re.match(r"L?(\d+)", rest)):
        end = length.end() + int(length[1])
        parts.append(rest[length.end() : end])
        rest = rest[end:] if start[1] else ""
    # The name of an anonymous namespace holds a hash of the file.
    named = [part for part in parts if not part.startswith(("_GLOBAL__N", "_INTERNAL_"))]
    return ("::".join(named) or symbol)[:MAX_NAME]
