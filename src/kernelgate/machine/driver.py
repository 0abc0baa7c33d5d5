"""The few CUDA driver calls that the engine makes.

They go through ctypes because cuda-bindings is among the pins under test.
"""

import ctypes
import os
import threading
import time

from kernelgate.machine import getenv

LIBRARY = "libcuda.so.1"

NOT_INITIALIZED = 3
STUB_LIBRARY = 34
NO_DEVICE = 100

_CONTEXT_THREAD = "kernelgate-context"


def loaded() -> ctypes.CDLL | None:
    """The driver, if something in this process has loaded it already."""
    try:
        return ctypes.CDLL(LIBRARY, mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def describe(cuda: ctypes.CDLL, status: int) -> str:
    """The error's name, number and description: `CUDA_ERROR_ILLEGAL_ADDRESS (700): ...`."""
    name, words = ctypes.c_char_p(), ctypes.c_char_p()
    cuda.cuGetErrorName(status, ctypes.byref(name))
    cuda.cuGetErrorString(status, ctypes.byref(words))
    named = f"{(name.value or b'CUDA error').decode()} ({status})"
    return f"{named}: {words.value.decode()}" if words.value else named


def is_initialized() -> bool:
    """Whether CUDA is initialised here, after which no fork of this process can use it."""
    cuda = loaded()
    context = ctypes.c_void_p()
    return cuda is not None and cuda.cuCtxGetCurrent(ctypes.byref(context)) != NOT_INITIALIZED


def pending_error() -> str | None:
    """Wait for the current context's kernels, and name its error. Never creates a context."""
    cuda = loaded()
    context = ctypes.c_void_p()
    if cuda is None or cuda.cuCtxGetCurrent(ctypes.byref(context)) or not context.value:
        return None
    status = cuda.cuCtxSynchronize()
    return describe(cuda, status) if status else None


def is_opening() -> bool:
    return any(thread.name == _CONTEXT_THREAD for thread in threading.enumerate())


def wait_until_open() -> None:
    while is_opening():
        time.sleep(0.01)


def open_in_background() -> None:
    """Create the first GPU's primary context. An error shows at its first use."""

    def create() -> None:
        cuda = ctypes.CDLL(LIBRARY)
        if not cuda.cuInit(0):
            cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)

    getenv.protect(is_opening)  # The driver reads its settings from the environment.
    threading.Thread(target=create, name=_CONTEXT_THREAD, daemon=True).start()


def call(function: str, *args: object) -> None:
    """Call the driver. A failure raises RuntimeError, whose text decides the case's outcome."""
    cuda = ctypes.CDLL(LIBRARY)
    if status := getattr(cuda, function)(*args):
        raise RuntimeError(f"{function}: {describe(cuda, status)}")
