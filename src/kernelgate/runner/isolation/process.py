"""The supervisor's handle on one child: receives its messages, or explains how it died."""

import contextlib
import os
import re
import stat
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from multiprocessing import Pipe
from multiprocessing.connection import wait
from multiprocessing.reduction import recv_handle
from typing import Any

import psutil

from kernelgate.case import other_compiles
from kernelgate.case.deadlines import Clock
from kernelgate.records import Case
from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.runner.isolation import messages, out_of_memory
from kernelgate.runner.isolation.diagnosis import signal_name
from kernelgate.runner.isolation.fork_server import ForkServer

#: The seconds between checks that the processes which compile for a case are still alive.
_POLL = 0.5
_EXIT_GRACE = 5.0
_STACK_WAIT = 0.5
_FRAMES = 8
#: The frames that lie between a test and the toolchain that it calls.
_HOOK_FRAME = re.compile(r"/pluggy/|/kernelgate/(case|checks|runner|toolchains)/")
_STDERR_BYTES = 1000


class Died(Exception):
    """The child crashed, or was killed at its deadline. `case` has no id yet."""

    def __init__(self, case: Case) -> None:
        self.case = case


class Child:
    def __init__(self, server: ForkServer, variables: Mapping[str, str], opens_gpu: bool) -> None:
        self._stacks = tempfile.TemporaryFile()  # noqa: SIM115
        self._stderr: int | None = None
        self._channel, theirs = Pipe()
        self._compiles = other_compiles.Pipe()
        variables = {**variables, **self._compiles.variables}
        with theirs:
            self._reaper = server.fork(theirs.fileno(), self._stacks.fileno(), variables, opens_gpu)
        self._exiting = False
        #: The first reason that the child gave why plain pytest would exit with an error.
        self.failure: str | None = None
        self.alive = True
        #: The child has run a case that did not fail, and none since that could have damaged it.
        self.healthy = False
        self.oom_kills_before = 0
        self._first_size = 0

    def growth(self) -> int:
        """The bytes of memory that the child has gained since this was first asked."""
        try:
            size: int = psutil.Process(self._reaper.child).memory_info().rss
        except psutil.Error:
            return 0
        self._first_size = self._first_size or size
        return size - self._first_size

    def send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # The next `receive` tells how it died.
            self._channel.send(message)

    def receive(self, clock: Clock) -> object:
        """The next message. Raises Died."""
        try:
            sources: list[Any] = [self._channel, self._compiles]
            while (left := clock.remaining()) > 0:
                if not (ready := wait(sources, min(left, _POLL) if clock.compilers else left)):
                    # A process that is killed does not report the end of its compile.
                    clock.note_compilers({pid: _is_running(pid) for pid in clock.compilers})
                    continue
                if self._channel not in ready:
                    clock.note_compilers(self._compiles.take())
                    continue
                match message := self._channel.recv():
                    case messages.Entered(phase):
                        clock.enter(phase)
                    case messages.Capturing():
                        self._close_stderr()
                        self._stderr = recv_handle(self._channel)
                    case messages.SessionFailed(cause):
                        self.failure = self.failure or cause
                    case _:
                        return message
        except (EOFError, OSError):
            raise Died(out_of_memory.classify_crash(self._crash(clock))) from None
        raise Died(self._hang(clock))

    def stop(self, grace: float) -> None:
        """Let the child tear its fixtures down, for `grace` seconds at most."""
        if self.alive:
            if grace:
                self.send(messages.Stop())
            self._reaper.reap(grace)
            self._release()

    def exit(self, deadlines: Mapping[str, float]) -> Case | None:
        """Let the child end as plain pytest would, and return its crash or hang, if any."""
        self._exiting = True
        self.send(messages.Stop(run_exit_handlers=True))
        clock = Clock(deadlines, Phase.IMPORT)  # Unloading gets as long as loading.
        try:
            while True:
                self.receive(clock)
        except Died as death:
            return None if death.case.exit_code == 0 else replace(death.case, phase=None)

    def _crash(self, clock: Clock) -> Case:
        # A process closes its channel before it frees its GPU memory, which a busy GPU delays.
        code = self._reaper.reap(max(_EXIT_GRACE, clock.remaining() if self._exiting else 0))
        name = signal_name(-code) if code and code < 0 else None
        how = f"was killed by {name}" if name else f"exited with code {code}"
        how = "stopped answering" if code is None else how
        when = "after its last case" if self._exiting else f"in the {clock.phase} phase"
        cause = f": {self.failure}" if self.failure else ""
        message = f"the process {how} {when}{cause}{self._stack_and_stderr()}"
        self._release()
        exit_code = None if name else code
        return Case(
            "", Outcome.CRASH, phase=clock.phase, message=message, signal=name, exit_code=exit_code
        )

    def _hang(self, clock: Clock) -> Case:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._reaper.child, messages.DUMP_STACK)
        give_up = time.monotonic() + _STACK_WAIT
        while not os.fstat(self._stacks.fileno()).st_size and time.monotonic() < give_up:
            time.sleep(0.01)
        self._reaper.reap(0.02)
        what = "exit after the last case" if self._exiting else f"end to the {clock.counted} phase"
        message = f"no {what} within {clock.deadline:g} s{self._stack_and_stderr()}"
        self._release()
        return Case("", Outcome.HANG, phase=clock.counted, message=message)

    def _stack_and_stderr(self) -> str:
        """The top of the child's Python stack, and the end of its captured stderr."""
        lines = _read(self._stacks.fileno(), 0, 2**16).splitlines()
        frames = [line for line in lines if line.startswith("  File ")]
        inside = takewhile(lambda frame: "/_pytest/" not in frame, frames)
        own = [frame for frame in inside if not _HOOK_FRAME.search(frame)]
        text = "".join(f"\n{frame}" for frame in own[:_FRAMES])
        if self._stderr is not None and stat.S_ISREG((file := os.fstat(self._stderr)).st_mode):
            start = max(0, file.st_size - _STDERR_BYTES)
            tail = _read(self._stderr, start, _STDERR_BYTES)
            if tail := (tail.partition("\n")[2] if start else tail).strip():
                text += f"\nstderr: {tail}"
        return text

    def _release(self) -> None:
        self.alive = False
        self._channel.close()
        self._compiles.close()
        self._stacks.close()
        self._close_stderr()

    def _close_stderr(self) -> None:
        if self._stderr is not None:
            os.close(self._stderr)
            self._stderr = None


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _read(descriptor: int, start: int, size: int) -> str:
    try:
        return os.pread(descriptor, size, start).decode(errors="replace")
    except OSError:  # With -s, stderr can be a file that is open for writing only.
        return ""
