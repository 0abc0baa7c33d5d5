"""Exceptions that end a case with an outcome that pytest lacks."""

import pytest

from kernelgate.records.outcomes import Outcome


class Ended(pytest.skip.Exception):  # type: ignore[name-defined,misc]
    """Neither a pass nor a failure. Plain pytest reports it as a skip."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(f"{outcome.label}: {reason}", pytrace=False, _use_item_location=True)
        self.outcome, self.reason = outcome, reason


class DeviceFault(Exception):
    """A kernel accessed memory that it must not, or left the GPU's context in error."""
