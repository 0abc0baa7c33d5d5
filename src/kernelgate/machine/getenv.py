"""Lets another thread call C's `getenv` while this one changes environment variables.

Before glibc 2.41, `setenv` can free the table that `getenv` is reading, which then crashes.
"""

import ctypes
import itertools
import os
from collections.abc import Callable


def protect(is_reading: Callable[[], bool]) -> None:
    """While `is_reading()`, Python changes variables in a copy of libc's table of them."""
    put, unset = os.putenv, os.unsetenv

    def putenv(name: str | bytes, value: str | bytes) -> None:
        if is_reading():
            _replace_table(name, os.fsencode(value))
        put(name, value)

    def unsetenv(name: str | bytes) -> None:
        if is_reading():
            _replace_table(name, None)
        unset(name)

    vars(os).update(putenv=putenv, unsetenv=unsetenv)


def _replace_table(name: str | bytes, value: bytes | None) -> None:
    libc, prefix = ctypes.CDLL(None), os.fsencode(name) + b"="
    old = ctypes.POINTER(ctypes.c_char_p).in_dll(libc, "environ")
    entries = itertools.takewhile(bool, map(old.__getitem__, itertools.count()))
    kept = [each for each in entries if not each.startswith(prefix)]
    kept += [] if value is None else [prefix + value]
    table = (ctypes.c_char_p * (len(kept) + 1))(*kept)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(table))  # It may be read until the process ends.
    ctypes.c_void_p.in_dll(libc, "environ").value = ctypes.addressof(table)
