"""Tracks the phase of the running case, which decides its deadline and the outcome of an error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kernelgate.records.outcomes import Phase

_ATTRIBUTE = "_kernelgate_phase"

_stack = [Phase.LAUNCH]
_listeners: list[Callable[[Phase], None]] = []


@contextmanager
def phase(name: Phase | str) -> Iterator[None]:
    """Count the block as `"import"`, `"compile"` or `"launch"`. Also works as a decorator."""
    _stack.append(Phase(name))
    _announce()
    try:
        yield
    except Exception as error:
        vars(error).setdefault(_ATTRIBUTE, Phase(name))
        raise
    finally:
        _stack.pop()
        _announce()


def phase_of(error: BaseException) -> Phase | None:
    """The innermost declared phase that the error came out of."""
    found: Phase | None = vars(error).get(_ATTRIBUTE)
    return found


def listen(listener: Callable[[Phase], None]) -> None:
    _listeners.append(listener)


def _announce() -> None:
    for listener in _listeners:
        listener(_stack[-1])
