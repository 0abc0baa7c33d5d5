"""The client of the fork server: a process that imports slow modules once, and forks children.

The workers of one run on one machine share a server if their paths and variables are equal. The
first to need it starts it, so a worker on another host does not depend on the controller's.
"""

import contextlib
import hashlib
import json
import os
import secrets
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Mapping
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle

from kernelgate.errors import MachineError
from kernelgate.runner.isolation.messages import Fork, Invocation

#: Seconds for an interpreter to start, and for a killed process to be gone.
START_DEADLINE = 120.0
KILL_DEADLINE = 30.0

#: Variables that pytest and readline set in a worker. A child gets them after its fork.
_PER_WORKER = ("PYTEST_", "COLUMNS", "LINES")
_BOOT = (
    "import gc, json, sys; gc.disable(); sys.path[:] = json.loads(sys.argv[1]);"
    "from kernelgate.runner.isolation.forking import serve;"
    "serve(*map(int, sys.argv[2:4]), sys.argv[4:])"
)


def is_same_user(connection: socket.socket) -> bool:
    """Whether the other end runs as this user. An abstract address has no permissions."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return bool(struct.unpack("iII", credentials)[1] == os.geteuid())


class Reaper:
    """A handle on the parent of one child, which kills any process that the child leaves behind."""

    def __init__(self, control: Connection) -> None:
        self._control = control
        self.child: int = control.recv()

    def reap(self, grace: float) -> int | None:
        """Give the child `grace` seconds, then kill it and its descendants.

        Return its exit code, or None if it had to be killed.
        """
        with self._control, contextlib.suppress(EOFError, OSError):
            if not self._control.poll(grace):
                self._control.send("kill")
            if self._control.poll(KILL_DEADLINE):
                code: int | None = self._control.recv()
                self._control.poll(KILL_DEADLINE)  # Until the reaper is gone too.
                return code
            return None
        return -signal.SIGKILL  # The reaper was killed, and the child with it.


class ForkServer:
    def __init__(self, invocation: Invocation, environment: Mapping[str, str]) -> None:
        self._invocation, self._preload = invocation, invocation.preload
        self._per_worker = {k: v for k, v in environment.items() if k.startswith(_PER_WORKER)}
        self._common = {k: v for k, v in environment.items() if k not in self._per_worker}
        # A launcher's log must be about one child at a time.
        self._run = (not invocation.launcher and invocation.run) or secrets.token_hex(16)
        self._streams = os.dup(1), os.dup(2)
        self._started: tuple[subprocess.Popen[bytes], int] | None = None

    def start(self) -> None:
        """Begin the imports, unless another process has, and do not wait for them."""
        with socket.socket(socket.AF_UNIX) as listener:
            try:
                listener.bind(self._address())
            except OSError:
                return
            listener.listen(socket.SOMAXCONN)
            self._stop()
            watched, lifeline = os.pipe()
            descriptors = listener.fileno(), watched
            python = [*self._invocation.launcher, sys.executable, "-P", "-c", _BOOT]
            path = json.dumps(self._invocation.sys_path)
            process = subprocess.Popen(
                [*python, path, *map(str, descriptors), *self._preload],
                cwd=self._invocation.cwd,
                env=self._common,
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                start_new_session=True,
            )
            os.close(watched)
            self._started = process, lifeline

    def fork(
        self, channel: int, stacks: int, variables: Mapping[str, str], opens_gpu: bool
    ) -> Reaper:
        """Start a child that talks on `channel` and dumps its stack to `stacks`."""
        variables = {**self._per_worker, **variables}
        while True:
            began = time.monotonic()
            for _ in range(2):  # The server may have ended with the worker that started it.
                with contextlib.suppress(EOFError, OSError):
                    control = self._connect(began + START_DEADLINE)
                    control.send(Fork(self._invocation.args, variables, opens_gpu))
                    for descriptor in (channel, stacks, *self._streams):
                        send_handle(control, descriptor, 0)
                    return Reaper(control)
                if self._stop():
                    break
            if not self._preload:
                raise MachineError("cannot start a process to run cases in")
            # Leave the modules to the child, where a failed import gets an outcome.
            self._preload = ()

    def close(self) -> None:
        """Stop the server. Each child that it has forked lives until its own supervisor ends it."""
        self._stop()
        for descriptor in self._streams:
            os.close(descriptor)

    def _address(self) -> str:
        """An address in Linux's abstract namespace, where a name goes away with its process."""
        invocation, variables = self._invocation, sorted(self._common.items())
        key = (self._run, sys.executable, invocation.cwd, invocation.sys_path, variables)
        digest = hashlib.sha256(ascii((key, self._preload)).encode())
        return f"\0kernelgate-{digest.hexdigest()}"

    def _connect(self, give_up: float) -> Connection:
        while time.monotonic() < give_up:
            self.start()
            with socket.socket(socket.AF_UNIX) as client:
                if client.connect_ex(self._address()):
                    time.sleep(0.01)  # Another worker has bound it, and is about to listen.
                elif not is_same_user(client):
                    raise PermissionError
                elif (control := Connection(client.detach())).poll(give_up - time.monotonic()):
                    control.recv()
                    return control
        raise TimeoutError

    def _stop(self) -> bool:
        """End the server if it was started from here, and return whether it was."""
        if not self._started:
            return False
        (process, lifeline), self._started = self._started, None
        os.close(lifeline)
        if self._invocation.launcher:  # It has files to close.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(KILL_DEADLINE)
        process.kill()
        process.wait()
        return True
