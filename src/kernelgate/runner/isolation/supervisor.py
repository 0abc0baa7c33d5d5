"""Runs each case in a child process under its deadlines, and reruns it after a failure."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from kernelgate.case.deadlines import Clock
from kernelgate.case.lock import ReadWriteLock
from kernelgate.case.switches import UNCHECKED
from kernelgate.machine.hardware import Target
from kernelgate.records import Case
from kernelgate.records.outcomes import RED, Outcome, Phase
from kernelgate.runner.isolation import messages, out_of_memory, stalls, unchecked
from kernelgate.runner.isolation.attempt import Attempt, combine
from kernelgate.runner.isolation.children import ChildManager
from kernelgate.runner.isolation.messages import Planned
from kernelgate.runner.isolation.process import Died


@dataclass(frozen=True)
class Supervisor:
    children: ChildManager
    default_target: Target
    gpu_arch: str | None
    #: Shared with the machine's other workers, if any. Its writer has all of the memory.
    memory_lock: ReadWriteLock | None = None
    #: Shared with the other workers of its GPU, if any.
    gpu_log: stalls.GpuLog | None = None

    def run(
        self, planned: Planned, following: Planned | None, is_known: Callable[[Case], bool]
    ) -> Attempt:
        """A red case is tried again in a fresh process, unless just that failure was expected."""
        target = Target.choose(planned.arch, self.gpu_arch) if planned.arch else self.default_target

        def run_once(*, alone: bool) -> Attempt:
            if alone:
                avoided = self.children.avoided
                for scope in [id for id in avoided if out_of_memory.caused(avoided[id].case)]:
                    del avoided[scope]
            with self._holding_memory(alone=alone):
                return self._attempt(planned, following, target)

        attempt = run_once(alone=False)
        first, ended = attempt.case, time.monotonic()
        expected = first.outcome is planned.mutant.expects if planned.mutant else is_known(first)
        log = self.gpu_log if target.runs_on_gpu else None
        if log:
            log.add(first, expected=expected)
        if first.outcome in RED and not (expected or unchecked.unsupported_feature(first)):
            rerun = run_once(alone=out_of_memory.caused(first))
            if out_of_memory.caused(rerun.case) and not out_of_memory.caused(first):
                rerun = run_once(alone=True)
            if log and rerun.case.outcome is Outcome.PASSED and log.explains(first, ended):
                attempt = replace(rerun, case=replace(rerun.case, message=stalls.NOTE))
            else:
                attempt = combine(attempt, rerun)
        if unchecked.is_needed(last := attempt.case) and not (expected or planned.mutant):
            with self.children.having(UNCHECKED, last.outcome):
                attempt = unchecked.combine(attempt, run_once(alone=out_of_memory.caused(last)))
        arch, provoked = attempt.case.target or target.arch, planned.provoked
        attempt.case = replace(attempt.case, target=arch, provoked=provoked, mutant=planned.mutant)
        subtests = [] if planned.mutant else attempt.subtests  # A mutant is judged as a whole.
        attempt.subtests = [replace(each, target=arch, provoked=provoked) for each in subtests]
        return attempt

    @contextmanager
    def _holding_memory(self, *, alone: bool) -> Iterator[None]:
        """While one worker runs a case alone, the others wait with no child."""
        if not (lock := self.memory_lock):
            yield
            return
        if alone:
            self.children.free_memory()
        lock.acquire(exclusive=alone, before_waiting=self.children.free_memory)
        yield
        if alone or lock.writer_is_waiting():
            self.children.free_memory()
        lock.release()

    def _attempt(self, planned: Planned, following: Planned | None, target: Target) -> Attempt:
        children, attempt, clock = (
            self.children,
            Attempt(Case(planned.nodeid, Outcome.NOT_RUN)),
            None,
        )
        is_last = bool(children.is_too_large() and following and _may_part(planned, following))
        try:
            clock = self._start_case(planned, None if is_last else following, target, attempt)
            while clock and children.child:
                if isinstance(message := children.child.receive(clock), messages.Finished):
                    break
                attempt.update(message)
        except Died as death:
            attempt.add_result(death.case)
        attempt.finish(clock.seconds() if clock else {})
        if clock and (child := children.child):
            failed = attempt.case.outcome in RED or bool(attempt.retried)
            children.exit_check.after_case(child, attempt.case, is_mutant=bool(planned.mutant))
            children.after_case(failed=failed)
            if failed:
                attempt.case = out_of_memory.classify_build(attempt.case, child.oom_kills_before)
            if failed or is_last:
                children.end_child()
        return attempt

    def _start_case(
        self, planned: Planned, following: Planned | None, target: Target, attempt: Attempt
    ) -> Clock | None:
        """Have a child start the case. If it dies before that, the case gets a second child."""
        children, next_id = self.children, following.nodeid if following else None
        for last_chance in (False, True):
            collection = children.prepare(target, [planned, following] if following else [planned])
            if not (children.child and planned.nodeid in collection.ids):
                attempt.add_result(collection.why_missing(planned.nodeid))
                return None
            children.child.send(messages.RunCase(planned.nodeid, next_id))
            try:
                children.child.receive(Clock(children.deadlines, Phase.LAUNCH))
                break
            except Died:
                if last_chance:
                    raise
        return Clock({**children.deadlines, **planned.deadlines}, Phase.LAUNCH)


def _may_part(case: Planned, following: Planned) -> bool:
    """Whether they may run in two processes. A test may rely on the one above it in its file."""
    return not case.group and (case.test == following.test or case.path != following.path)
