"""Gives a subtest a name that is the same in every run."""

import re
from typing import Any

import pytest
from _pytest._io.saferepr import saferepr

_ADDRESS = re.compile(r" at 0x[0-9a-f]+| id='\d+'(?=>)", re.IGNORECASE)
_SET = re.compile(r"(?<=\{)[^{}:]+(?=\})")


def is_subtest(report: pytest.TestReport) -> bool:
    """Both pytest 9 and the pytest-subtests plugin have a class of this name."""
    return type(report).__name__.lower() == "subtestreport"


def describe(report: pytest.TestReport, config: pytest.Config) -> str:
    """The subtest's message and parameters, without what changes from process to process."""
    context = vars(report)["context"]
    parts = [] if context.msg is None else [str(context.msg)]
    parts += [f"{name}={_show(value, context)}" for name, value in sorted(context.kwargs.items())]
    text = _ADDRESS.sub("", " ".join(", ".join(parts).split()))
    if temporary := getattr(getattr(config, "_tmp_path_factory", None), "_basetemp", None):
        text = text.replace(str(temporary), "<tmp>")
    return _SET.sub(lambda members: ", ".join(sorted(members[0].split(", "))), text) or "subtest"


def _show(value: object, context: Any) -> str:
    """pytest has already turned each value into its repr, and the plugin has not."""
    is_repr = isinstance(value, str) and type(context).__module__.startswith("_pytest")
    return str(value) if is_repr else saferepr(value)
