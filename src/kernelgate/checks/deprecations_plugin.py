"""Records the deprecation warnings that toolchains raise, each with the user's file and line.

A warning is seen where it is raised, before any filter, and then goes its usual way. Warnings from
the collection are recorded with the next case that the process runs.
"""

import logging
import re
import sys
import traceback
from collections.abc import Generator
from pathlib import Path
from types import FrameType
from typing import Any

import pytest

from kernelgate.case import evidence
from kernelgate.records.scrub import scrub
from kernelgate.toolchains.patching import Function, Patch, apply
from kernelgate.toolchains.watching import HOOKS

CHECK = "deprecations"
MAX_WARNINGS, MAX_LENGTH = 20, 300

_CATEGORIES = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)
#: The modules that have a `deprecated` decorator.
_DECORATORS = ("warnings", "_py_warnings", "typing_extensions")
#: The packages that only pass a call on, between the user's code and a toolchain.
_BETWEEN = sys.stdlib_module_names | {"torch", "pytest", "_pytest", "pluggy", *_DECORATORS}
_ADDRESS = re.compile(r"\b0x[0-9a-f]{8,}")

_root = Path.cwd()
#: The file, the line and the message of each warning that no case has recorded yet.
_waiting: dict[tuple[str, int, str], None] = {}
_in_case = False


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, Any]:
    """Forget the imports of the fork server, which are not the user's."""
    global _root
    _root = early_config.rootpath
    _waiting.clear()
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol() -> Generator[None, Any, Any]:
    global _in_case
    _in_case = True
    for warning in list(_waiting)[:MAX_WARNINGS]:
        del _waiting[warning]
        _attach(*warning)
    try:
        return (yield)
    finally:
        _in_case = False


def _attach(file: str, line: int, message: str) -> None:
    if len(recorded := evidence.extra(CHECK, [])) < MAX_WARNINGS:
        text = " ".join(_ADDRESS.sub("0x...", scrub(message, _root)).split())
        if len(text) > MAX_LENGTH:  # At a space, so that a secret is whole where it is masked.
            text = f"{text[:MAX_LENGTH].rpartition(' ')[0]} ..."
        text = f"{scrub(file, _root).removeprefix('./')}:{line}: {text}" if file else text
        if text not in recorded:
            evidence.attach_extra(CHECK, [*recorded, text])


def _note(message: object, category: object, frame: FrameType) -> None:
    """`frame` raised the warning. Some toolchains say "deprecated" in a warning of any category."""
    kind = type(message) if isinstance(message, Warning) else category
    is_deprecation = isinstance(kind, type) and issubclass(kind, _CATEGORIES)
    if not (is_deprecation or "deprecated" in str(message).lower()):
        return
    frames = list(traceback.walk_stack(frame))
    if not _is_toolchain(_raiser([each for each, _ in frames])):
        return
    places = ((each.f_code.co_filename, line) for each, line in frames if _is_users(each))
    warning = (*next(places, ("", 0)), str(message))
    if _in_case:
        _attach(*warning)
    else:
        _waiting[warning] = None


def _raiser(frames: list[FrameType]) -> str:
    """The module that warns. A `deprecated` decorator warns for the object that it holds."""
    for frame in frames:
        if (module := _module(frame)) in _DECORATORS and "arg" in frame.f_locals:
            return str(getattr(frame.f_locals["arg"], "__module__", ""))
        if module not in (*_DECORATORS, "logging", __name__):
            return module
    return ""


def _is_toolchain(module: str) -> bool:
    """A toolchain may carry other packages inside its own folder."""
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    for name in (hooks.modules[0] for hooks in HOOKS):
        folders = tuple(f"{each}/" for each in getattr(sys.modules.get(name), "__path__", ()))
        if f"{module}.".startswith(f"{name}.") or file.startswith(folders):
            return True
    return False


def _is_users(frame: FrameType) -> bool:
    module = _module(frame)
    package = module.partition(".")[0]
    if package == "kernelgate":
        return module.startswith("kernelgate.suites.")
    is_passing_on = package in _BETWEEN or package == "__main__" or _is_toolchain(module)
    return not (is_passing_on or frame.f_code.co_filename.startswith("<"))


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _watching_warn(warn: Function) -> Function:
    def watched(
        message: object, category: object = None, stacklevel: int = 1, *args: Any, **kwargs: Any
    ) -> None:
        __tracebackhide__ = True
        _note(message, category, caller := sys._getframe(1))
        # The level counts one frame more, unless `warn` is told to pass over the caller's anyway.
        skipped = kwargs.get("skip_file_prefixes", ())
        level = max(stacklevel, 2 if skipped else 1)
        level += not caller.f_code.co_filename.startswith(skipped)
        warn(message, category, level, *args, **kwargs)

    return watched


def _watching_warn_explicit(warn: Function) -> Function:
    def watched(message: object, category: object, *args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True
        _note(message, category, sys._getframe(1))
        warn(message, category, *args, **kwargs)

    return watched


def _watching_log(handle: Function) -> Function:
    def watched(logger: logging.Logger, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING and isinstance(record.msg, str):
            _note(record.msg, None, sys._getframe(1))
        handle(logger, record)

    return watched


# Now, before the fork server imports anything slow: a module may keep its own reference to `warn`,
# and TorchScript knows that function by its identity.
apply(
    [
        Patch("warnings", _watching_warn, ("warnings:warn",)),
        Patch("warnings with a place", _watching_warn_explicit, ("warnings:warn_explicit",)),
        Patch("logged warnings", _watching_log, ("logging:Logger.handle",)),
    ]
)
