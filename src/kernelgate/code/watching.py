"""Wraps the functions through which a toolchain's kernels pass, as soon as they are imported."""

import functools
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from kernelgate.code import ledger
from kernelgate.toolchains import TOOLCHAINS, Toolchain

_ATTRIBUTE = "_kernelgate_build"

Wrap = Callable[[Callable[..., Any]], Callable[..., Any]]

#: For each module, the paths of the functions in it, and what to wrap each in.
_wanted: dict[str, list[tuple[str, Wrap]]] = defaultdict(list)


@functools.cache
def watch() -> None:
    for toolchain in TOOLCHAINS.values():
        kinds = (toolchain.kernel_sources, _on_result), (toolchain.kernel_methods, _on_self)
        for targets, wrapper in kinds:
            for target in targets:
                module, _, path = target.partition(":")
                _wanted[module].append((path, functools.partial(wrapper, toolchain)))
    for name in _wanted.keys() & sys.modules.keys():
        _wrap(sys.modules[name])
    sys.meta_path.insert(0, _Finder())


class _Finder:
    """A test module may import a toolchain and compile with it, with no hook in between."""

    def find_spec(self, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _wanted else None
        if not (spec and type(spec.loader) is SourceFileLoader):
            return None
        spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _wrap(module)


def _wrap(module: ModuleType) -> None:
    """No version has them all."""
    for path, wrap in _wanted[module.__name__]:
        holder, _, name = path.rpartition(".")
        owner = vars(module).get(holder) if holder else module
        if owner and callable(function := vars(owner).get(name)):
            setattr(owner, name, functools.wraps(function)(wrap(function)))


def _on_result(toolchain: Toolchain, function: Callable[..., Any]) -> Callable[..., Any]:
    def watched(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        result = function(*args, **kwargs)
        _note(toolchain, result)
        return result

    return watched


def _on_self(toolchain: Toolchain, method: Callable[..., Any]) -> Callable[..., Any]:
    def watched(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        _note(toolchain, self)
        return method(self, *args, **kwargs)

    def constructed(self: Any, /, *args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True
        method(self, *args, **kwargs)
        _note(toolchain, self, (*args, *kwargs.values()))

    return constructed if method.__name__ == "__init__" else watched


def _note(toolchain: Toolchain, kernel: Any, arguments: Sequence[Any] = ()) -> None:
    # Not `getattr`: some of these objects make something up for any name.
    state = getattr(kernel, "__dict__", {})
    if _ATTRIBUTE not in state:
        if not (type(state) is dict and toolchain.is_kernel(kernel)):
            return
        state[_ATTRIBUTE] = ledger.Build.read(lambda: toolchain.read_code(kernel, arguments))
    ledger.note(state[_ATTRIBUTE])
