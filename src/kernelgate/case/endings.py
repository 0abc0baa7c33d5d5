"""Ways for a case to end that pytest has no word for."""

import pytest

from kernelgate.records.outcomes import Outcome


class Ended(pytest.skip.Exception):  # type: ignore[name-defined,misc]
    """Neither a pass nor a failure. Plain pytest takes it for a skip."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(f"{outcome.label}: {reason}", pytrace=False, _use_item_location=True)
        self.outcome, self.reason = outcome, reason


class DeviceFault(Exception):
    """A kernel broke the rules of the GPU's memory or left its context in error."""
