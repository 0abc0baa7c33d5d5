"""A process that imports the slow modules once, forks children, and cleans up after them.

It neither computes nor touches CUDA, so its forks can. It has a session of its own and outlives
its supervisor just long enough to kill what is left, even when the supervisor got SIGKILL.
"""

import contextlib
import importlib
import json
import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Mapping
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import NoReturn

import psutil

from kernelgate import driver, lifetime
from kernelgate.errors import MachineError
from kernelgate.runner import child
from kernelgate.runner.messages import Invocation

#: Seconds for an interpreter to start, and for a killed process to be gone.
START_DEADLINE = 120.0
KILL_DEADLINE = 30.0

_POLL = 0.02
_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[2]);"
    "from kernelgate.runner.nursery import serve; serve(int(sys.argv[1]))"
)


class Nursery:
    """The supervisor's end. It has one child at a time."""

    def __init__(self, invocation: Invocation, environment: Mapping[str, str]) -> None:
        self._invocation, self._environment = invocation, environment
        self._process: subprocess.Popen[bytes] | None = None

    def fork(self, channel: int, stacks: int) -> int:
        """Start a child that talks on `channel` and dumps its stack to `stacks`; give its pid."""
        if self._process is None or self._process.poll() is not None:
            # What cannot be preloaded is left for a child to import, and to be blamed for.
            preload = self._invocation.preload
            if not (self._start(preload) or (preload and self._start(()))):
                raise MachineError("cannot start a process to run cases in")
        self._control.send("fork")
        for descriptor in (channel, stacks):
            send_handle(self._control, descriptor, 0)
        return int(self._control.recv())

    def reap(self, grace: float) -> int:
        """Give the child `grace` seconds, then kill it and its descendants; give its exit code."""
        with contextlib.suppress(EOFError, OSError):
            if not self._control.poll(grace):
                self._control.send("kill")
            if self._control.poll(KILL_DEADLINE):
                return int(self._control.recv())
        self.close()
        return -signal.SIGKILL

    def close(self) -> None:
        if process := self._process:
            self._process = None
            self._control.close()
            try:
                process.wait(KILL_DEADLINE if self._ready else 0)
            except subprocess.TimeoutExpired:
                process.kill()

    def _start(self, preload: tuple[str, ...]) -> bool:
        self._control, theirs = Pipe()
        self._ready = False
        path = json.dumps(self._invocation.sys_path)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, str(theirs.fileno()), path],
                cwd=self._invocation.cwd,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        with contextlib.suppress(EOFError, OSError):
            self._control.send((self._invocation.args, preload))
            self._ready = self._control.poll(START_DEADLINE) and self._control.recv()
        if not self._ready:
            self.close()
        return self._ready


def serve(descriptor: int) -> NoReturn:
    """The nursery's own main loop."""
    control = Connection(descriptor)
    os.set_inheritable(descriptor, False)
    lifetime.die_with_parent()  # An import may hang.
    lifetime.adopt_orphans()
    try:
        args, preload = control.recv()
        control.send(all(map(_import, preload)) and not driver.is_initialized())
        lifetime.outlive_parent()
        while True:
            if control.recv() == "fork":
                control.send(_watch(_fork(control, args), control))
    except (EOFError, OSError):
        pass
    finally:
        _kill_descendants()
    os._exit(0)


def _import(module: str) -> bool:
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        return error.name == module.partition(".")[0]  # Simply not installed.
    except Exception:
        return False
    return True


def _fork(control: Connection, args: tuple[str, ...]) -> int:
    channel, stacks = recv_handle(control), recv_handle(control)
    if pid := os.fork():
        os.close(channel)
        os.close(stacks)
        control.send(pid)
        return pid
    code = 1
    try:
        control.close()
        os.setpgid(0, 0)
        lifetime.die_with_parent()
        code = child.main(args, Connection(channel), stacks)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(code)


def _watch(pid: int, control: Connection) -> int:
    """Wait until the child exits or the supervisor wants it gone."""
    while True:
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended or control.poll(_POLL):
            _kill_descendants()
            return os.waitstatus_to_exitcode(status) if ended else -signal.SIGKILL


def _kill_descendants() -> None:
    # Each round's orphans become children of this process, and the next round's victims.
    while children := psutil.Process().children():
        for process in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        for process in children:
            os.waitpid(process.pid, 0)
