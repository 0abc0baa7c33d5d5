"""The state of the running case: its options, phases, marks, kernels and evidence."""

from collections.abc import Generator
from typing import Any

#: The return type of a hook that is implemented with `wrapper=True`.
Wrapper = Generator[None, Any, Any]
