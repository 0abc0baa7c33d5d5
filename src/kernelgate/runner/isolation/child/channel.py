"""The child's end of the connection to its supervisor."""

import os
import threading
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from typing import Any

from kernelgate.runner.isolation import messages


class Channel:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._pid = self._sender = os.getpid()
        self._lock = threading.Lock()

    @property
    def in_fork(self) -> bool:
        return os.getpid() != self._pid

    def send_from_here(self) -> None:
        """Let this process report: a plugin may run a case in a fork, while the child waits."""
        self._sender = os.getpid()

    def send(self, message: object) -> None:
        if os.getpid() == self._sender:  # A test may fork, and its fork may compile.
            with self._lock:
                self._connection.send(message)

    def share_stderr(self) -> None:
        """Let the supervisor read the file that stderr goes to, should this process die."""
        self.send(messages.Capturing())
        send_handle(self._connection, 2, 0)

    def receive(self) -> Any:
        if self.in_fork:
            os._exit(0)
        return self._connection.recv()
