"""Sees C++ kernels at the places where Python builds, loads or starts native code."""

import ctypes
import inspect
import os
import shutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelgate.case import hooks
from kernelgate.case.hooks import Kernel
from kernelgate.toolchains.nvcc import marker
from kernelgate.toolchains.nvcc.binaries import as_launcher, kernel_in
from kernelgate.toolchains.nvcc.library import BuildError
from kernelgate.toolchains.patching import (
    Function,
    Hooks,
    Patch,
    after,
    compiling,
    kernel_of,
    set_kernel,
)

_PINNED = marker.pinned_headers()
#: The kernel behind each of torch's operators that a marked library has registered.
_operators: dict[str, Kernel] = {}


def _marked_kernel(path: object) -> Kernel | None:
    """The kernel in a file, if the file was built with the pinned headers."""
    if not (_PINNED and isinstance(path, str | os.PathLike) and _PINNED.built(Path(path))):
        return None
    return kernel_in(Path(path), _PINNED.toolchain)


def _watch_module(module: object, kernel: Kernel | None) -> None:
    if kernel and not kernel_of(module):
        set_kernel(module, kernel)
        for name, function in inspect.getmembers(module, inspect.isbuiltin):
            setattr(module, name, as_launcher(function, kernel))
    if kernel:
        hooks.compiled(kernel)


def _torch_extension(result: object, /, *args: Any, **kwargs: Any) -> None:
    if isinstance(result, ModuleType):
        _watch_module(
            result, kernel_of(result) or kernel_in(Path(str(result.__file__)), marker.NVCC)
        )


def _operator_names() -> set[str]:
    torch = sys.modules.get("torch")
    return (
        {name.partition(".")[0] for name in torch._C._dispatch_get_all_op_names()}
        if torch
        else set()
    )


def _opening(load: Function) -> Function:
    """Wraps a method that opens the library named by its first argument, or by that's `origin`."""

    def opened(self: object, name: object, *args: Any, **kwargs: Any) -> Any:
        if not (kernel := _marked_kernel(getattr(name, "origin", name))):
            return load(self, name, *args, **kwargs)
        before = _operator_names()
        result = load(self, name, *args, **kwargs)
        _operators.update(dict.fromkeys(_operator_names() - before, kernel))
        hooks.compiled(kernel)
        if isinstance(self, ctypes.CDLL):
            plain: Any = self._FuncPtr
            members = {name: getattr(plain, name) for name in ("_flags_", "_restype_")}
            call = as_launcher(plain.__call__, kernel)
            vars(self)["_FuncPtr"] = type(plain)("_FuncPtr", (plain,), members | {"__call__": call})
        return result

    return opened


def _extension(result: None, loader: object, module: object) -> None:
    _watch_module(module, _marked_kernel(getattr(module, "__file__", None)))


def _operator(call: Function) -> Function:
    def called(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        name = vars(self).get("_qualified_op_name") or self._schema.name
        if kernel := _operators.get(name):
            return hooks.launch(kernel, call, self, *args, **kwargs)
        return call(self, *args, **kwargs)

    return called


def _program(exit_code: int, process: Any, /, *args: Any, **kwargs: Any) -> None:
    """A program that succeeded may be a marked binary itself, or have written one."""
    if exit_code:
        return
    command = process.args
    program, *words = command.split() if isinstance(command, str) else _as_list(command)
    for kernel in filter(None, map(_marked_kernel, words)):
        hooks.compiled(kernel)
    if started := _marked_kernel(shutil.which(program)):
        hooks.launch(started, lambda: None)


def _as_list(command: Any) -> list[Any]:
    return [command] if isinstance(command, bytes | os.PathLike) else list(command)


_TORCH = ("torch.utils.cpp_extension:load", "torch.utils.cpp_extension:load_inline")
_LOADER = "importlib.machinery:ExtensionFileLoader"
_WITH_PINNED_HEADERS = (
    Patch("libraries", _opening, ("ctypes:CDLL.__init__", f"{_LOADER}.create_module")),
    Patch("extension modules", after(_extension), (f"{_LOADER}.exec_module",)),
    Patch(
        "torch's operators",
        _operator,
        ("torch._ops:OpOverloadPacket.__call__", "torch._ops:OpOverload.__call__"),
    ),
    Patch("programs", after(_program), ("subprocess:Popen.wait",)),
)

HOOKS = Hooks(
    "cutlass",
    patches=(
        Patch("the compile phase of torch's extensions", compiling, _TORCH),
        Patch("torch's extensions", after(_torch_extension), _TORCH),
        *(_WITH_PINNED_HEADERS if _PINNED else ()),
    ),
    modules=("torch.utils.cpp_extension",),
    is_compile_error=lambda error: isinstance(error, BuildError),
)
