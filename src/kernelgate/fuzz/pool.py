"""Runs tasks in worker processes, and turns a worker's crash or hang into its program's result.

A worker is forked from a process that has the imports, and lives until a program damages it. So a
program costs little more than its compile, and each result arrives as soon as it is known.
"""

import contextlib
import multiprocessing
import os
import re
import shutil
import signal
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from pathlib import Path

from kernelgate.errors import MachineError
from kernelgate.fuzz.results import Result
from kernelgate.fuzz.tasks import Answer, Job, Reply, Task
from kernelgate.machine import lifetime
from kernelgate.records.outcomes import Outcome, Phase

#: A generated kernel runs for microseconds, so a hang is known early.
DEADLINES = {Phase.IMPORT: 240.0, Phase.COMPILE: 240.0, Phase.LAUNCH: 15.0}
#: After these the GPU's context may be in error.
_DAMAGING = (Outcome.FAULT, Outcome.ERROR, Outcome.MACHINE_ERROR)
#: Toolchains keep every kernel in memory and on disk, so both are emptied this often, in seconds.
_RENEWAL = 600
_DIAGNOSTIC = re.compile(r"error(:| :)|Assertion .* failed|Pipeline failed|what\(\)", re.IGNORECASE)


@dataclass(frozen=True)
class Entered:
    """Says what a worker does next, and starts that phase's deadline."""

    phase: Phase
    #: The program that a crash or a hang belongs to. None while it could be any of the job's.
    number: int | None = None


Send = Callable[[Entered | Reply], None]
Work = Callable[[Task, Send], None]


class Pool:
    def __init__(
        self,
        work: Work,
        size: int,
        scratch: Path,
        start_method: str = "fork",
        deadlines: Mapping[Phase, float] = DEADLINES,
    ) -> None:
        """`scratch` has the toolchain's cache, which no later task needs."""
        self.size, self._scratch, self._deadlines = size, scratch, deadlines
        self._work, self._start_method = work, start_method
        self._workers: list[_Worker] = []
        self._queue: deque[Task] = deque()
        self._folders = [scratch, *(each for each in scratch.rglob("*") if each.is_dir())]
        self._renewed, self._started = time.monotonic(), 0

    @property
    def tasks(self) -> list[Task]:
        """The tasks that are running or waiting."""
        return [*(each.task for each in self._workers if each.task), *self._queue]

    def submit(self, task: Task) -> None:
        self._queue.append(task)

    def replies(self, seconds: float) -> list[tuple[Task, Reply]]:
        """Start the waiting tasks, and wait this long at most for a worker's message."""
        self._dispatch()
        busy = [each for each in self._workers if each.task]
        ready = wait([each.connection for each in busy], seconds)
        found: list[tuple[Task, Reply]] = []
        for worker in busy:
            if worker.connection in ready:
                found += self._read(worker)
            elif time.monotonic() > worker.since + (limit := self._deadlines[worker.doing.phase]):
                text = f"no end to the {worker.doing.phase} phase within {limit:g} s"
                found += self._blame(worker, Result(Outcome.HANG, text))
        return found

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()
        while self._workers:
            self._workers.pop().process.join()

    def _dispatch(self) -> None:
        if time.monotonic() > self._renewed + _RENEWAL:
            if any(each.task for each in self._workers):
                return
            self.close()
            shutil.rmtree(self._scratch, ignore_errors=True)
            for folder in self._folders:
                folder.mkdir(parents=True, exist_ok=True)
            self._renewed = time.monotonic()
        while self._queue and sum(bool(each.task) for each in self._workers) < self.size:
            task = self._queue.popleft()
            worker = next((each for each in self._workers if not each.task), None)
            if worker and isinstance(task, Job) and task.fresh:
                self._end(worker)
                worker = None
            if not worker:
                self._started += 1
                log = self._scratch / f"worker-{self._started}.log"
                self._workers.append(worker := _Worker(self._work, self._start_method, log))
            worker.start(task)

    def _read(self, worker: "_Worker") -> Iterator[tuple[Task, Reply]]:
        while (task := worker.task) and worker.connection.poll():
            try:
                message = worker.connection.recv()
            except (EOFError, OSError):
                yield from self._blame(worker, Result(Outcome.CRASH, worker.death()))
                return
            if isinstance(message, Entered):
                worker.doing, worker.since = message, time.monotonic()
                continue
            yield task, message
            worker.task = _without(task, message.number) if isinstance(task, Job) else None
            if isinstance(message, Answer) and message.result.outcome in _DAMAGING:
                self._end(worker)

    def _blame(self, worker: "_Worker", result: Result) -> Iterator[tuple[Task, Reply]]:
        """Give a lost worker's result to its program, or halve the job to find that program."""
        task, number = worker.task, worker.doing.number
        if not isinstance(task, Job) or worker.doing.phase is Phase.IMPORT:
            output = worker.log.read_text(errors="replace")[-3000:] if worker.log.exists() else ""
            raise MachineError(f"a worker failed outside any program: {result.message}\n{output}")
        programs = list(task.programs.items())
        if len(programs) == 1:
            number = programs[0][0]
        if number is not None and number in task.programs:
            yield task, Answer(number, _with_diagnostics(result, worker.log))
            worker.task = _without(task, number)
        else:
            self._queue.appendleft(replace(task, programs=dict(programs[1::2])))
            worker.task = replace(task, programs=dict(programs[::2]))
        self._end(worker)

    def _end(self, worker: "_Worker") -> None:
        """Another worker gets the rest of this one's task."""
        worker.kill()
        self._workers.remove(worker)
        if worker.task:
            self._queue.appendleft(worker.task)
        worker.task = None


class _Worker:
    def __init__(self, work: Work, start_method: str, log: Path) -> None:
        self.task: Task | None = None
        self.log, self.doing, self.since = log, Entered(Phase.IMPORT), time.monotonic()
        self.connection, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context(start_method)
        self.process = context.Process(target=_serve, args=(work, theirs, log))  # type: ignore[attr-defined]
        with theirs:
            self.process.start()

    def start(self, task: Task) -> None:
        self.task, self.doing, self.since = task, Entered(Phase.IMPORT), time.monotonic()
        with contextlib.suppress(OSError):  # The next read tells how it died.
            self.connection.send(task)

    def death(self) -> str:
        self.process.join(5)
        code = self.process.exitcode or 0
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
        return f"the process {how} in the {self.doing.phase} phase"

    def kill(self) -> None:
        """Also kills the compilers that the worker has started."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.connection.close()


def _without(job: Job, number: int) -> Job | None:
    rest = {n: program for n, program in job.programs.items() if n != number}
    return replace(job, programs=rest) if rest else None


def _serve(work: Work, connection: Connection, log: Path) -> None:
    os.setpgid(0, 0)
    lifetime.die_with_parent()
    with log.open("a") as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)

    def send(message: Entered | Reply) -> None:
        if isinstance(message, Entered):
            os.ftruncate(2, 0)
        elif isinstance(message, Answer) and message.result.outcome is Outcome.COMPILE_ERROR:
            message = replace(message, result=_with_diagnostics(message.result, log))
        connection.send(message)

    while True:
        work(connection.recv(), send)


def _with_diagnostics(result: Result, log: Path) -> Result:
    """MLIR raises one error whichever pass fails, and only prints the cause."""
    lines = filter(_DIAGNOSTIC.search, log.read_text(errors="replace").splitlines())
    own = [line[:500] for line in lines if "Failures have been detected" not in line]
    return replace(result, message="\n".join([result.message, *own[:4]]))
