"""Lets a check add evidence to the record of the running case.

Evidence leaves the process as soon as it is attached, so a crash does not lose it. Outside a case
it is dropped.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypedDict, Unpack

from kernelgate.records import model


class Evidence(TypedDict, total=False):
    """The fields of the record's `Case` that checks fill."""

    bound_used: float
    code: tuple[model.KernelFacts, ...]
    error_map: model.ErrorMap
    extra: Mapping[str, Any]
    findings: tuple[model.SanitizerError, ...]
    simulation: model.Simulation
    surface: model.Surface | None
    target: str
    timing: tuple[model.Timing, ...]
    toolchains: Mapping[str, model.Usage] | None


@dataclass
class _Case:
    send: Callable[[Evidence], None]
    evidence: Evidence = field(default_factory=Evidence)
    extra_is_final: bool = False


_case: _Case | None = None


@contextmanager
def collecting(send: Callable[[Evidence], None] = lambda fields: None) -> Iterator[Evidence]:
    """Treat the block as one case. `send` gets each change, and the yielded dict has them all."""
    global _case
    _case = _Case(send)
    try:
        yield _case.evidence
    finally:
        _case = None


def attach(**fields: Unpack[Evidence]) -> None:
    """Set fields of the case, replacing their earlier values."""
    if case := _case:
        case.evidence.update(fields)
        case.send(fields)


def extra(check: str, default: Any = None) -> Any:
    """The value that `attach_extra` last set for this check in this case."""
    return _attached().get("extra", {}).get(check, default)


def attach_extra(check: str, value: Any) -> None:
    """Set `Case.extra[check]`. A value that is not plain JSON raises TypeError or ValueError."""
    plain = json.loads(json.dumps(value, allow_nan=False))
    if _case and not _case.extra_is_final:
        attach(extra={**_attached().get("extra", {}), check: plain})


def finish_extra() -> None:
    """Ignore `attach_extra` for the rest of the case, whose launches are about to be repeated."""
    if _case:
        _case.extra_is_final = True


def attach_bound_used(share: float) -> None:
    """Keep the largest share of an error bound that the case has used."""
    if math.isfinite(share) and round(share, 4) > _attached().get("bound_used", -1):
        attach(bound_used=round(share, 4))


def attach_install(surface: model.Surface | None = None) -> None:
    """Mark the case as a check of the install, and add the modules' public names to it."""
    joined = {**(_attached().get("surface") or {}), **(surface or {})}
    attach(target=model.INSTALL, surface=joined or None)


def _attached() -> Evidence:
    return _case.evidence if _case else {}
