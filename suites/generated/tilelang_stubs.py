"""Builds the host stub of a TileLang kernel faster, from the same sources.

TileLang has g++ parse the cubin as a list of numbers, and does so twice: for its cache, and at the
first launch. That would take as long as all the rest of a program's build.
"""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import tilelang  # noqa: F401  It puts its own tvm on the path.
from tvm.contrib import cc

_BYTES = re.compile(r"_bin\[(\d+)\] = \{([\s\dxa-f,]*)\};")
#: Has <math.h> give C's functions alone. The rest of <cmath> is most of the stub's build.
_C_HEADERS = "#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS\n"


@contextlib.contextmanager
def quick_stubs() -> Iterator[None]:
    """Meanwhile each stub is built once, with its cubin as a string."""
    real, libraries = cc.create_shared, dict[tuple[bytes, ...], bytes]()

    def create_shared(output: str, objects: list[str], *args: Any, **kwargs: Any) -> None:
        paths = list(map(Path, objects))
        if (key := tuple(path.read_bytes() for path in paths)) in libraries:
            Path(output).write_bytes(libraries[key])
            return
        for path in (each for each in paths if each.suffix == ".c"):
            path.write_text(_C_HEADERS + _BYTES.sub(_as_string, path.read_text()))
        real(output, objects, *args, **kwargs)
        libraries[key] = Path(output).read_bytes()

    with mock.patch.object(cc, "create_shared", create_shared):
        yield


def load_stub(compiled: Any) -> None:
    """Do now what the first launch would. A kernel from the cache has its stub already."""
    if jit := getattr(getattr(compiled.adapter, "executable", None), "jit", None):
        jit()


def _as_string(array: re.Match[str]) -> str:
    escapes = "".join(array[2].split()).replace("0x", "\\x").replace(",", "")
    return f'_bin[{int(array[1]) + 1}] = "{escapes}";'
