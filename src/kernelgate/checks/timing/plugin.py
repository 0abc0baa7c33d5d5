"""Times each marked case while no other case uses its GPU."""

import contextlib
import functools
import os

import pytest

from kernelgate.case import Wrapper, evidence, kernel_log, phases
from kernelgate.case.options import GPU, TARGET, sanitizer
from kernelgate.checks.timing.gpu_lock import GpuLock
from kernelgate.errors import MachineError
from kernelgate.records.model import Timing, enclosing
from kernelgate.records.outcomes import Phase
from kernelgate.records.scrub import scrub_id

#: Set in the processes that a case starts. A run in one takes no lock: it would wait for that case.
INSIDE_A_CASE = "KERNELGATE_INSIDE_CASE"

_MARK = "kernelgate_timed"
_TIMINGS = pytest.StashKey[tuple[Timing, ...]]()
_FAILED = pytest.StashKey[bool]()


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if (only := config.option.kernelgate_only_timed) is not None:
        wanted = set(only)
        ids = ((item, scrub_id(item.nodeid, config.rootpath)) for item in items)
        items[:] = [item for item, id in ids if not wanted.isdisjoint([id, *enclosing(id)])]


def pytest_sessionstart(session: pytest.Session) -> None:
    target = session.config.stash[TARGET]
    if target.runs_on_gpu:
        session.config.pluginmanager.register(TimingPlugin())


class TimingPlugin:
    def __init__(self) -> None:
        self._nested = INSIDE_A_CASE in os.environ
        os.environ[INSIDE_A_CASE] = "1"
        self._lock: GpuLock | None = None
        self._in_case = False
        phases.listen(self._entered)

    def _entered(self, phase: Phase) -> None:
        """Release the GPU during an import or a compile, which can take minutes."""
        if self._lock and self._in_case:
            if phase is Phase.LAUNCH:
                self._lock.share()
            elif phase in (Phase.IMPORT, Phase.COMPILE):
                self._lock.release()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Wrapper:
        if not (self._lock or self._nested):
            self._lock = GpuLock()
        self._in_case = True
        self._entered(Phase.LAUNCH)
        return (yield)

    def pytest_runtest_logfinish(self) -> None:
        self._in_case = False
        if self._lock:
            self._lock.release()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        __tracebackhide__ = True
        if not _is_timed(item):
            return (yield)
        from kernelgate.checks.timing.stopwatch import MAX_LAUNCHES

        if gpu := item.stash.get(GPU, None):
            gpu.max_replays = MAX_LAUNCHES
        result = yield
        kernel_log.end_case()  # The test is called again, and may compile again.
        evidence.finish_extra()
        with self._lock.alone() if self._lock else contextlib.nullcontext():
            item.stash[_TIMINGS] = _measure(item)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Wrapper:
        """Attach times last: a unittest, a subtest or a teardown can fail after the call."""
        report = yield
        if call.excinfo:
            item.stash[_FAILED] = True
        if call.when == "teardown" and _TIMINGS in item.stash and _FAILED not in item.stash:
            evidence.attach(timing=item.stash[_TIMINGS])
        return report


def _is_timed(item: pytest.Item) -> bool:
    if not item.get_closest_marker(_MARK) or item.get_closest_marker("kernelgate_mutant"):
        return False
    return not (item.config.option.kernelgate_no_timing or sanitizer(item.config.option))


def _measure(item: pytest.Item) -> tuple[Timing, ...]:
    __tracebackhide__ = True
    import torch

    from kernelgate.checks.timing.plain import time_test
    from kernelgate.checks.timing.stopwatch import measure

    if not torch.cuda.is_available():
        raise MachineError(f"cannot time this: torch {torch.__version__} cannot use the GPU")
    name = functools.partial(_name, next(item.iter_markers(_MARK)).args)
    try:
        if gpu := item.stash.get(GPU, None):
            return tuple(measure(r.launch, name(n), r.reset) for n, r in enumerate(gpu.replays))
        return tuple(time_test(item.runtest, name))
    except Exception as error:
        error.add_note("The case had passed. It failed when it was repeated for its timing.")
        raise


def _name(given: tuple[object, ...], number: int) -> str:
    """The launch's name from the mark, or its number if that is missing or repeated."""
    if number < len(given) and given[number] not in given[:number]:
        return str(given[number])
    return f"launch {number + 1}"
