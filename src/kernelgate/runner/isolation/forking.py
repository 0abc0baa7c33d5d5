"""The fork server's process, which imports slow modules once, and each child's reaper process.

Neither computes or touches CUDA, so that a child can. A reaper outlives its supervisor just long
enough to kill the child's descendants, even when the supervisor got SIGKILL.
"""

import contextlib
import ctypes
import gc
import importlib
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import recv_handle
from typing import NoReturn

import psutil

from kernelgate.machine import driver, lifetime
from kernelgate.machine.hardware import VISIBLE
from kernelgate.runner.isolation.child import exiting, main
from kernelgate.runner.isolation.fork_server import is_same_user
from kernelgate.runner.isolation.messages import Fork

_TRIAL_EXIT_SECONDS = 10


def serve(descriptor: int, lifeline: int, preload: Sequence[str]) -> NoReturn:
    """Fork a reaper for each connection, until the other end of `lifeline` is closed."""
    lifetime.die_with_parent()  # An import may hang.
    listener = socket.socket(fileno=descriptor)
    for each in (descriptor, lifeline):
        os.set_inheritable(each, False)
    if not _preload(preload) or _has_children() or _breaks_forks() or _breaks_exits():
        _kill_descendants()
        os._exit(1)
    gc.freeze()  # Else each child's collector would walk these objects, and so copy their pages.
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    def reap() -> int:
        listener.close()
        os.close(lifeline)
        return _run_reaper(Connection(client.detach()))

    while lifeline not in wait([listener, lifeline]):
        with listener.accept()[0] as client:
            if is_same_user(client):
                _fork(reap)
    os._exit(0)


def _preload(modules: Sequence[str]) -> bool:
    """Import the modules. With torch, also import our API for suites, to spare each child that."""
    imported = all(map(_import, modules))
    if imported and "torch" in sys.modules:
        _import("kernelgate.testing")  # If this fails, the child that needs it reports the error.
    return imported


def _import(module: str) -> bool:
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        return error.name == module.partition(".")[0]  # Simply not installed.
    except Exception:
        return False
    return True


def _breaks_forks() -> bool:
    """Whether an import has initialised CUDA, or has tried to and found no GPU.

    The driver does not report the second, yet crashes when a fork tries again, so try in a fork.
    """
    if driver.is_initialized():
        return True
    if not (cuda := driver.loaded()) or os.environ.get(VISIBLE) != "":
        return False

    def try_again() -> int:
        libc = ctypes.CDLL(None)
        libc.signal(signal.SIGSEGV, libc._exit)  # No core dump, and no library's backtrace.
        cuda.cuInit(0)
        return 0

    return bool(os.waitpid(_fork(try_again), 0)[1])


def _breaks_exits() -> bool:
    """Whether a fork cannot exit, because a library waits for a thread that the fork lacks."""
    os.waitpid(_fork(lambda: 0), 0)  # Well-behaved libraries end their threads at a fork.
    if psutil.Process().num_threads() == 1:
        return False

    def try_exit() -> int:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        signal.alarm(_TRIAL_EXIT_SECONDS)
        exiting.protect_shared_files()
        exiting.exit_interpreter()

    return bool(os.waitpid(_fork(try_exit), 0)[1])


def _fork(function: Callable[[], int]) -> int:
    if pid := os.fork():
        return pid
    code = 1
    try:
        code = function()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(code)


def _run_reaper(control: Connection) -> int:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    lifetime.adopt_orphans()

    def run() -> int:
        control.close()
        os.setpgid(0, 0)
        lifetime.die_with_parent()
        os.environ.update(request.variables)
        if request.opens_gpu:
            driver.open_in_background()
        return main.main(request.args, Connection(channel), stacks)

    try:
        control.send("ready")
        request: Fork = control.recv()
        channel, stacks, *streams = (recv_handle(control) for _ in range(4))
        for number, stream in enumerate(streams, 1):
            os.dup2(stream, number)
            os.close(stream)
        pid = _fork(run)
        os.close(channel)
        os.close(stacks)
        control.send(pid)
        control.send(_watch(pid, control))
    except (EOFError, OSError):
        pass
    finally:
        _kill_descendants()
    return 0


def _watch(pid: int, control: Connection) -> int | None:
    """Wait until the child exits or the supervisor wants it gone."""
    signals, wakeup = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wakeup)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while not (ended := os.waitpid(pid, os.WNOHANG))[0] and control not in wait([control, signals]):
        os.read(signals, 4096)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _kill_descendants()
    return os.waitstatus_to_exitcode(ended[1]) if ended[0] else None


def _has_children() -> bool:
    """Whether any child is alive. This is far cheaper than listing them."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _kill_descendants() -> None:
    # Each round's orphans become children of this process, and the next round kills them.
    while _has_children():
        children = psutil.Process().children()
        for process in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        for process in children:
            os.waitpid(process.pid, 0)
