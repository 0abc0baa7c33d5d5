"""Loads the `hooks.py` of every toolchain, and says what they could not see."""

import functools
import importlib
import sys

from kernelgate.machine.gpu_models import simulated
from kernelgate.records.model import Usage
from kernelgate.toolchains import TOOLCHAINS, patching
from kernelgate.toolchains.origin import unpinned_copy

HOOKS: tuple[patching.Hooks, ...] = tuple(
    importlib.import_module("..hooks", type(each).__module__).HOOKS for each in TOOLCHAINS.values()
)


@functools.cache
def watch() -> None:
    """From now on, this process's compiles and launches pass through the two hooks."""
    patching.apply(patch for hooks in HOOKS for patch in _patches(hooks))


@functools.cache
def _patches(hooks: patching.Hooks) -> list[patching.Patch]:
    model = simulated()
    return [*hooks.patches, *(hooks.without_gpu(model) if model else ())]


def problems() -> dict[str, Usage]:
    """The imported toolchains that are not the pinned copy, or that could not be patched."""
    found = {}
    for hooks in (each for each in HOOKS if each.modules[0] in sys.modules):
        unhooked = tuple(patch.name for patch in _patches(hooks) if patching.is_missing(patch))
        usage = Usage(imported_from=unpinned_copy(hooks), unhooked=unhooked)
        if usage != Usage():
            found[hooks.toolchain] = usage
    return found
