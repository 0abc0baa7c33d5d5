"""The kernels that the running case has built or launched."""

import functools
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from kernelgate import evidence
from kernelgate.records.code import Code

T = TypeVar("T")

#: A case's record holds no more kernels than this.
MAX_KERNELS = 100


@dataclass(frozen=True, eq=False)
class Build:
    """The kernels that one compile gave."""

    kernels: tuple[Code, ...]
    #: It was made by the main thread, so its place among the others is the same on every run.
    in_order: bool = True

    @classmethod
    def read(cls, reader: Callable[[], Iterable[Code]]) -> "Build":
        """Whatever goes wrong is a fact of the build, and no failure of the case."""
        in_order = threading.current_thread() is threading.main_thread()
        try:
            return cls(tuple(reader()), in_order)
        except Exception as error:
            # Other errors' messages may hold paths.
            why = str(error) if isinstance(error, Unreadable) else f"got {type(error).__name__}"
            return cls((Code("kernel", unread=why),), in_order)


class Unreadable(Exception):
    """Says why, in words that are fit for a record."""


#: What the running case keeps of each build. None outside a case.
_case: dict[Build, tuple[Code, ...]] | None = None
_recordings: list[dict[Build, None]] = []
_lock = threading.RLock()


def note(build: Build) -> None:
    with _lock:
        for recording in _recordings:
            recording[build] = None
        if _case is not None and build not in _case:
            _case[build] = build.kernels
            _attach()


def begin_case() -> None:
    global _case
    _case = {}


def end_case() -> None:
    global _case
    with _lock:
        _case = None


def inherit(builds: Iterable[Build]) -> None:
    """Put first what was built for the case before it began, whichever case brought that about."""
    global _case
    with _lock:
        if _case is not None and (first := {build: build.kernels for build in builds}):
            _case = first | _case
            _attach()


def own_kernels(*names: str) -> None:
    """Of all that the case has built so far, only the kernels of these names are its own."""
    with _lock:
        if _case:
            for build, kernels in _case.items():
                _case[build] = tuple(each for each in kernels if each.name in names or each.unread)
            _attach()


@contextmanager
def recording() -> Iterator[dict[Build, None]]:
    """Gathers what is noted meanwhile, in order."""
    with _lock:
        _recordings.append(builds := dict[Build, None]())
    try:
        yield builds
    finally:
        with _lock:
            _recordings[:] = [each for each in _recordings if each is not builds]


def cache(function: Callable[..., T]) -> Callable[..., T]:
    """`functools.cache`, where each call notes the builds of the first."""

    @functools.cache
    def once(*args: Hashable, **kwargs: Hashable) -> tuple[T, Iterable[Build]]:
        __tracebackhide__ = True
        with recording() as builds:
            return function(*args, **kwargs), builds

    def call(*args: Hashable, **kwargs: Hashable) -> T:
        __tracebackhide__ = True
        result, builds = once(*args, **kwargs)
        for build in builds:
            _declare(build)
        return result

    return call


def _declare(build: Build) -> None:
    with _lock:
        note(build)
        if _case is not None:
            _case[build] = tuple(replace(each, declared=True) for each in _case[build])
            _attach()


def _attach() -> None:
    ranked = [(_rank(code, build), code) for build, kept in (_case or {}).items() for code in kept]
    kernels = [code for _, code in sorted(ranked, key=lambda pair: pair[0])]
    if len(kernels) > MAX_KERNELS:
        why = f"the case has over {MAX_KERNELS} kernels"
        kernels[MAX_KERNELS:] = [Code("the rest", unread=why)]
    evidence.attach(code=tuple(kernels))


def _rank(code: Code, build: Build) -> tuple[Any, ...]:
    """Threads finish in any order, so their kernels are lined up by what an upgrade can lose."""
    if build.in_order:
        return (code.name,)
    traits = (code.wide_mma, code.mma, code.async_copies + code.bulk_loads)
    return (code.name, *map(bool, traits), code.local, code.digest or "")
