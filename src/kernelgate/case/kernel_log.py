"""The log of the kernels that the running case has compiled or launched."""

import functools
import os
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from kernelgate.case import compiled_kernels, evidence, forwarding, other_compiles
from kernelgate.case.hooks import Kernel
from kernelgate.records.model import MAX_KERNELS, KernelFacts, Usage
from kernelgate.records.outcomes import Phase

T = TypeVar("T")


@dataclass
class Log:
    #: Each kernel, with those of its facts that belong to the case.
    kernels: dict[Kernel, tuple[KernelFacts, ...]] = field(default_factory=dict)
    launched: set[Kernel] = field(default_factory=set)
    #: The kernels whose launch did nothing, because the GPU is simulated.
    skipped: set[Kernel] = field(default_factory=set)
    #: By toolchain: what other processes saw, and what could not be seen.
    further: dict[str, Usage] = field(default_factory=dict)

    def merge(self, other: "Log") -> None:
        self.kernels |= {k: facts for k, facts in other.kernels.items() if k not in self.kernels}
        self.launched |= other.launched
        self.skipped |= other.skipped
        for toolchain, usage in other.further.items():
            self.further[toolchain] = self.further.get(toolchain, Usage()) | usage

    def usage(self) -> dict[str, Usage]:
        found = dict(self.further)
        for kernel, facts in self.kernels.items():
            skipped = kernel in self.skipped
            own = Usage(_digests(kernel, facts), kernel in self.launched, skipped=skipped)
            if kernel.loaded and not _was_compiled_here(kernel):
                own = Usage(prebuilt=True)
            found[kernel.toolchain] = found.get(kernel.toolchain, Usage()) | own
        return found


#: None outside a case.
_case: Log | None = None
#: Exists only in a process that runs cases. Any other forwards what it sees.
_inbox: forwarding.Inbox | None = None
_recordings: list[Log] = []
_lock = threading.RLock()


def open_inbox() -> None:
    """Make this the process that runs cases."""
    global _inbox
    if not _is_owner():
        _inbox = forwarding.Inbox()


def read_inbox() -> None:
    for toolchain, usage in _inbox.take() if _inbox and _is_owner() else ():
        add(Log(further={toolchain: usage}))


def note(kernel: Kernel, *, launched: bool = False, skipped: bool = False) -> None:
    if not kernel.loaded:
        _remember_compiled(kernel)
    add(
        Log({kernel: kernel.facts}, {kernel} if launched else set(), {kernel} if skipped else set())
    )


def note_phase(phase: Phase) -> None:
    if not _is_owner():
        other_compiles.send(phase)


def add(log: Log) -> None:
    with _lock:
        for recording in _recordings:
            recording.merge(log)
        if not _is_owner():
            for toolchain, usage in log.usage().items():
                forwarding.send(toolchain, usage)
        elif _case and _is_news(log, _case):
            _case.merge(log)
            _attach()


def usage() -> dict[str, Usage]:
    """What each toolchain has done in the running case so far."""
    read_inbox()
    return _case.usage() if _case else {}


def begin_case() -> None:
    global _case
    open_inbox()
    assert _inbox
    read_inbox()
    _inbox.next_case()
    _case = Log()


def end_case() -> None:
    global _case
    with _lock:
        read_inbox()
        _case = None


def inherit(log: Log) -> None:
    """Add what was built for the case before it began, ahead of the case's own kernels."""
    with _lock:
        if _case and _is_owner() and (log.kernels or log.further):
            _case.kernels = log.kernels | _case.kernels
            _case.merge(log)
            _attach()
        else:
            add(log)


def own_kernels(*names: str) -> None:
    """Of all that the case has built so far, only the kernels of these names are its own."""
    with _lock:
        if _case:
            for kernel, facts in _case.kernels.items():
                _case.kernels[kernel] = tuple(f for f in facts if f.name in names or f.unread)
            _attach()


@contextmanager
def recording() -> Iterator[Log]:
    """Gathers what is noted meanwhile, in order."""
    read_inbox()
    with _lock:
        _recordings.append(log := Log())
    try:
        yield log
    finally:
        with _lock:
            read_inbox()
            _recordings[:] = [each for each in _recordings if each is not log]


def cache(function: Callable[..., T]) -> Callable[..., T]:
    """Like `functools.cache`, but every call notes the kernels that the first one built."""

    @functools.cache
    def once(*args: Hashable, **kwargs: Hashable) -> tuple[T, Log]:
        __tracebackhide__ = True
        with recording() as log:
            return function(*args, **kwargs), log

    def call(*args: Hashable, **kwargs: Hashable) -> T:
        __tracebackhide__ = True
        result, log = once(*args, **kwargs)
        with _lock:
            add(without_launches(log))
            if _case and _is_owner() and log.kernels:
                for kernel in log.kernels:
                    facts = _case.kernels[kernel]
                    _case.kernels[kernel] = tuple(replace(each, declared=True) for each in facts)
                _attach()
        return result

    return call


def without_launches(log: Log) -> Log:
    further = {
        name: replace(usage, launched=False, skipped=False, idle=())
        for name, usage in log.further.items()
    }
    return Log(dict(log.kernels), further=further)


def _is_owner() -> bool:
    return _inbox is not None and _inbox.pid == os.getpid()


def _is_news(log: Log, case: Log) -> bool:
    calls = (log.launched - case.launched) | (log.skipped - case.skipped)
    return bool(log.further or log.kernels.keys() - case.kernels.keys() or calls)


def _digests(kernel: Kernel, facts: tuple[KernelFacts, ...]) -> tuple[str, ...]:
    return (
        tuple(each.digest or kernel.digest for each in facts) if kernel.facts else (kernel.digest,)
    )


@functools.cache
def _remember_compiled(kernel: Kernel) -> None:
    compiled_kernels.remember(_digests(kernel, kernel.facts))


def _was_compiled_here(kernel: Kernel) -> bool:
    return compiled_kernels.remembers(_digests(kernel, kernel.facts))


def _attach() -> None:
    assert _case
    ranked = [(_rank(each, k), each) for k, facts in _case.kernels.items() for each in facts]
    facts = [each for _, each in sorted(ranked, key=lambda pair: pair[0])]
    if len(facts) > MAX_KERNELS:
        why = f"the case has over {MAX_KERNELS} kernels"
        facts[MAX_KERNELS:] = [KernelFacts("the rest", unread=why)]
    evidence.attach(code=tuple(facts), toolchains=_case.usage() or None)


def _rank(facts: KernelFacts, kernel: Kernel) -> tuple[Any, ...]:
    """Threads finish in any order, so their kernels are sorted by what an upgrade can lose."""
    if kernel.in_order:
        return (facts.name,)
    traits = (facts.wide_mma, facts.mma, facts.async_copies + facts.bulk_loads)
    return (facts.name, *map(bool, traits), facts.local, facts.digest or "")
