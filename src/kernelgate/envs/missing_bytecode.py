"""Keeps, inside the env, the bytecode of packages that have none and cannot be given any.

Many images have a torch without bytecode, and are read-only or set PYTHONDONTWRITEBYTECODE. Each
new process would then compile what it imports, which for `torch._dynamo` takes seconds.

Every process of an env imports this file at its start, under another name. So it imports nothing
of kernelgate.
"""

import marshal
import os
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from importlib.util import source_hash
from pathlib import Path
from types import CodeType

_FOLDER = Path(sys.prefix, "bytecode")
#: The env with its links to the machine's packages, and the standard library.
_INSTALLED = (f"{Path(sys.prefix).parent}/", f"{Path(os.__file__).parent}/")


def start() -> None:
    """Python calls `source_to_code` only for a module that has no valid bytecode."""
    original: Callable[..., CodeType] = SourceFileLoader.source_to_code

    def source_to_code(
        loader: SourceFileLoader, data: object, path: str, *args: object, **options: object
    ) -> CodeType:
        if options or not (isinstance(data, bytes) and str(path).startswith(_INSTALLED)):
            return original(loader, data, path, *args, **options)
        named = os.fsencode(f"{sys.flags.optimize} {path}\0") + data
        if (kept := _FOLDER / source_hash(named).hex()).exists():
            code: CodeType = marshal.loads(kept.read_bytes())
        else:
            code = original(loader, data, path, *args)
            loader.set_data(str(kept), marshal.dumps(code))  # Atomic, and ignores a full disk.
        return code

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment, method-assign]
