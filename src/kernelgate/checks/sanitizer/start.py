"""A script: `start.py PROGRAM TOOL FOLDER COMMAND...` execs the sanitizer, with its own log."""

import os
import sys

#: Tells the processes under the sanitizer where its findings go.
LOG = "KERNELGATE_SANITIZER_LOG"

_FLAGS = (
    "--target-processes=all",
    "--print-limit=0",  # The limit is for all cases together.
    "--show-backtrace=device",
    "--destroy-on-device-error=kernel",  # The canary must leave the context usable.
    "--report-api-errors=no",  # Libraries probe the driver with calls that may fail.
)
#: Mangled names to skip. memcheck and initcheck skip none: they follow memory across kernels.
_NOT_UNDER_TEST = ("kernelgate_fill", "_ZN2at6native", "_ZN14at_cuda_detail")


def _main(program: str, tool: str, folder: str, *command: str) -> None:
    os.environ[LOG] = log = f"{folder}/{os.getpid()}.log"
    flags = [f"--tool={tool}", f"--log-file={log.replace('%', '%%')}", *_FLAGS]
    if tool == "initcheck":  # It does not see TMA stores, so it blames each copy of their results.
        flags.append("--check-api-memory-access=no")
    if tool in ("memcheck", "initcheck"):
        # torch's allocator would hide each tensor inside a larger block that was used before.
        os.environ.setdefault("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")
    else:
        flags += [f"--kernel-name-exclude=kernel_substring={name}" for name in _NOT_UNDER_TEST]
    os.execv(program, [program, *flags, *command])


if __name__ == "__main__":
    _main(*sys.argv[1:])
