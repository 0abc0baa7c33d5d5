"""Lets a test go on past its value checks once they mean nothing, to reach its later kernels."""

import ast
import builtins
import functools
import inspect
import sys
import unittest
from collections.abc import Callable
from typing import Any

from kernelgate.checks.no_gpu.state import STATE

_HAS_VALUES = "_kernelgate_has_values"
_GUARD = f"try: pass\nexcept AssertionError:\n if {_HAS_VALUES}(): raise"
#: unittest's assertions that do not compare values.
_CONTEXTS = ("assertRaises", "assertWarns", "assertLogs", "assertNoLogs")
#: The names of the modules whose value checks are guarded.
_MODULES = set[str]()


def guard_assert_statements() -> None:
    """Make `assert` statements and the methods of unittest pass when there are no values."""
    from _pytest.assertion import rewrite

    setattr(builtins, _HAS_VALUES, lambda: STATE.has_values)
    rewrite.PYC_TAIL = f".simulated{rewrite.PYC_TAIL}"  # A run on a GPU must not load this code.
    visit = rewrite.AssertionRewriter.visit_Assert

    def visit_guarded(self: Any, statement: ast.Assert) -> list[ast.stmt]:
        guard: Any = ast.parse(_GUARD).body[0]
        for node in ast.walk(guard):
            ast.copy_location(node, statement)
        guard.body = visit(self, statement)
        return [guard]

    rewrite.AssertionRewriter.visit_Assert = visit_guarded  # type: ignore[method-assign,assignment]
    for name, method in list(vars(unittest.TestCase).items()):
        if name.startswith("assert") and not name.startswith(_CONTEXTS):
            setattr(unittest.TestCase, name, _guarded(method))


def guard_explicit_failures() -> None:
    """Make `pytest.fail` do nothing when there are no values, where it stands for an `assert`.

    That is in a test module or a helper. A plugin's call may end a case that is out of time, and
    a call in an `except` block reports an error, which must still stop the case.
    """
    import pytest

    fail = pytest.fail

    def guarded(*args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True
        caller = sys._getframe(1)
        is_check = caller.f_globals.get("__name__") in _MODULES or _is_helper(caller.f_code.co_name)
        reports_error = not isinstance(sys.exception(), AssertionError | None)
        if STATE.has_values or reports_error or not is_check:
            fail(*args, **kwargs)

    vars(guarded)["Exception"] = fail.Exception
    vars(pytest)["fail"] = guarded


def guard_helpers(name: str) -> None:
    """Guard the functions named `assert_*` or `check_*` that a module defines or has imported."""
    _MODULES.add(name)
    members = getattr(sys.modules.get(name), "__dict__", {})
    for key, value in list(members.items()):
        if _is_helper(key) and inspect.isfunction(value):
            members[key] = value if hasattr(value, _HAS_VALUES) else _guarded(value)


def skipping(function: Callable[..., Any], answer: object = None) -> Callable[..., Any]:
    """For a function that only compares values."""

    @functools.wraps(function)
    def compare(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return function(*args, **kwargs) if STATE.has_values else answer

    return _guarded(compare)


def _is_helper(name: str) -> bool:
    return name.lstrip("_").startswith(("assert_", "check_"))


def _guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function is still called, since a helper may launch kernels of its own."""

    @functools.wraps(function)
    def check(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        try:
            return function(*args, **kwargs)
        except AssertionError:
            if STATE.has_values:
                raise
        return None

    setattr(check, _HAS_VALUES, True)
    return check
