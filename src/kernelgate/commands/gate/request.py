"""The arguments of `kernelgate gate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelgate.gate import Policy
from kernelgate.records.outcomes import Require

SIDES = ("baseline", "candidate")


@dataclass(frozen=True)
class Request:
    """Each pair holds the baseline's value, then the candidate's."""

    sides: tuple[str, str]
    require: Require
    pytest_args: Sequence[str]
    #: The values of `--with` for both sides, and for each side alone.
    added: Sequence[str]
    added_to: tuple[Sequence[str], Sequence[str]]
    toolchain: str | None
    headers: Path | None
    reuse: bool
    policy: Policy
    results: Path
    #: The results of the first stage, if this gate is the second.
    after: Path | None
