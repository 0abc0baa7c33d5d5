"""Finds in a failed build's log the first real error, and any error of the machine."""

import re

# The front end's `a.h(3): error:`, gcc's `a.h:3:9: error:`, and the tools' `ptxas fatal   :`.
_ERROR = re.compile(
    r"^.*?(: (fatal |catastrophic |internal compiler )?error( #\S+)?:|\b(error|fatal) +:"
    r"|undefined reference|Internal Compiler Error).*",
    re.MULTILINE,
)
_MACHINE_ERROR = re.compile(
    r"^.*(died due to signal (2|9|15)\b|\bKilled\b|Terminated|out of memory|memory exhausted"
    r"|std::bad_alloc|Cannot allocate memory|No space left|Disk quota exceeded|Permission denied"
    r"|unsupported (GNU|clang) version|cannot execute|: (command )?not found$).*",
    re.MULTILINE | re.IGNORECASE,
)


def first_error(log: str) -> str | None:
    """The first error's line, without the hundreds of warnings and instantiations around it."""
    return match[0].strip() if (match := _ERROR.search(log)) else None


def machine_error(log: str) -> str | None:
    return match[0].strip() if (match := _MACHINE_ERROR.search(log)) else None
