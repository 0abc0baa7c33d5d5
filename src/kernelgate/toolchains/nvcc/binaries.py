"""Reports the libraries and programs that nvcc builds to the compile and launch hooks."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kernelgate.case import hooks
from kernelgate.case.hooks import Kernel
from kernelgate.toolchains.cubin.reader import read_library


def kernel_in(file: Path, toolchain: str) -> Kernel | None:
    """The binary's GPU code, or None if it has none."""
    return _read(file.resolve(), file.stat().st_mtime_ns, toolchain)


def as_launcher(function: Callable[..., Any], kernel: Kernel | None) -> Callable[..., Any]:
    """Count each call that passes an argument as a launch, since native code has no hook."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if kernel and (args or kwargs):
            return hooks.launch(kernel, function, *args, **kwargs)
        return function(*args, **kwargs)

    return call


@functools.cache
def _read(file: Path, modified: int, toolchain: str) -> Kernel | None:
    kernel = Kernel.read(toolchain, lambda: read_library(file), lambda: file.name, dry_run=None)
    return kernel if kernel.facts else None
