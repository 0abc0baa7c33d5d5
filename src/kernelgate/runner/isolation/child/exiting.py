"""Ends a forked child the way a Python program ends, so that a crash at exit can be seen."""

import atexit
import ctypes
import errno
import sys
from typing import NoReturn

from kernelgate.machine import driver

_REMOVALS = frozenset({"os.remove", "os.rmdir", "shutil.rmtree"})


def protect_shared_files() -> None:
    """Keep the exit handlers that were inherited from the fork server from removing files.

    A preloaded module may have made a temporary folder, which the other children still use.
    Handlers run newest first, so those that are registered after this call are not restricted.
    """

    def refuse_removal(event: str, _arguments: object) -> None:
        if event in removals:
            raise refusal

    # The hook outlives this module's globals.
    removals, refusal = _REMOVALS, FileNotFoundError(errno.ENOENT, "kept for other processes")
    atexit.register(sys.addaudithook, refuse_removal)


def exit_interpreter() -> NoReturn:
    """Join threads, run exit handlers, unload modules and run C destructors; then exit with 0.

    SystemExit would first unwind the frames of the fork server, which this process has inherited.
    """
    driver.wait_until_open()  # The driver must not be unloaded under that thread.
    ctypes.pythonapi.Py_Exit(0)
    raise AssertionError("Py_Exit does not return")
