"""Decides which outcome an exception, or a report of pytest's, stands for."""

import errno
import re
import signal
import subprocess
import sys
import traceback
import unittest
from collections.abc import Iterator

import pytest

from kernelgate.case.endings import DeviceFault, Ended
from kernelgate.case.phases import phase_of
from kernelgate.errors import MachineError
from kernelgate.machine import driver
from kernelgate.records import Case
from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.runner.isolation import out_of_memory
from kernelgate.toolchains.patching import is_instance
from kernelgate.toolchains.watching import HOOKS

# As worded by the CUDA runtime, by torch and in the driver's error names.
_MACHINE = re.compile(
    r"No space left on device"
    r"|no CUDA.capable device|No CUDA GPUs are available|Found no NVIDIA driver"
    r"|is an NVIDIA driver library|Failed to dlopen libcuda"
    r"|CUDA driver version is insufficient|busy or unavailable|uncorrectable (ECC|NVLink)"
    r"|CUDA_ERROR_(NO_DEVICE|DEVICE_UNAVAILABLE|ECC_UNCORRECTABLE|SYSTEM_DRIVER_MISMATCH)",
    re.IGNORECASE,
)
_FAULT = re.compile(
    r"illegal.(memory access|address|instruction)|misaligned.address|device.side assert"
    r"|unspecified launch failure|CUDA_ERROR_(LAUNCH_\w+|ASSERT|INVALID_PC|HARDWARE_STACK_ERROR)"
    r"|cudaError(IllegalAddress|MisalignedAddress|IllegalInstruction|Launch\w+|Assert)"
    r"|too many resources requested for launch|invalid configuration argument",
    re.IGNORECASE,
)
_DIAGNOSTIC = re.compile(r"(?<=\n)\S+(\(\d+\)|:\d+): (fatal )?error\b.*")  # nvcc's or clang's.
# As worded by pytest-forked.
_FORK_DIED = re.compile(r"running the test (?:CRASHED with signal (\d+)|EXITED with status (\d+))")
_NO_CUDA_IN_TORCH = "Torch not compiled with CUDA enabled"
_FAILED_CHECKS = ("AssertionError", "Failed", "DocTestFailure", "MultipleDoctestFailures")


def diagnose(case_id: str, error: BaseException, stage: str) -> Case:
    """`stage` is pytest's: collect, setup, call or teardown."""
    if isinstance(error, Ended):
        return Case(case_id, error.outcome, message=error.reason)
    if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception | unittest.SkipTest):
        return Case(case_id, Outcome.SKIPPED, message=str(error))
    phase = phase_of(error) or (Phase.IMPORT if stage == "collect" else None)
    outcome, message = _outcome(error, stage, phase), _message(error)
    if outcome is Outcome.MACHINE_ERROR and error.__cause__:
        message += f"\nfrom {_message(list(_chain(error))[-1])}"
    return Case(case_id, outcome, phase=phase, message=message)


def diagnose_report(report: pytest.TestReport) -> Case | None:
    """The outcome of a stage that a plugin ran in another process, from its report alone."""
    text = f"{report.longreprtext}\n{getattr(report, 'wasxfail', '')}".strip()
    if death := _FORK_DIED.search(text):
        stderr = [content.strip() for name, content in report.sections if "stderr" in name]
        name = death[1] and signal_name(int(death[1]))
        how = f"was killed by {name}" if name else f"exited with code {death[2]}"
        message = "\nstderr: ".join([f"the test's fork {how}", *stderr])
        code = None if name else int(death[2])
        crash = Case(report.nodeid, Outcome.CRASH, message=message, signal=name, exit_code=code)
        return out_of_memory.classify_crash(crash)
    if report.failed:
        outcome = Outcome.WRONG if report.when == "call" else Outcome.ERROR
        return Case(report.nodeid, outcome, message=text)
    if report.skipped:
        return Case(report.nodeid, Outcome.SKIPPED, message=text)
    return Case(report.nodeid, Outcome.PASSED) if report.passed and report.when == "call" else None


def device_fault() -> DeviceFault | None:
    """Wait for the GPU, and return the error that its context is left in, if any."""
    error = driver.pending_error()
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if not error and cuda and cuda.is_initialized():  # ROCm, or a context that is not current.
        try:
            cuda.synchronize()
        except RuntimeError as raised:
            error = str(raised)
    return DeviceFault(f"the GPU's context is left in error: {error}") if error else None


def is_failing_exit(error: BaseException) -> bool:
    return isinstance(error, pytest.exit.Exception) and error.returncode != 0


def signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"


def describe(error: BaseException) -> str:
    """The text of an error outside any case. A group's own message would hide its causes."""
    if isinstance(error, BaseExceptionGroup):
        return "\n".join(map(describe, error.exceptions))
    if isinstance(error, pytest.exit.Exception):
        return f"pytest.exit was called: {error.msg}"
    return _message(error)


def _outcome(error: BaseException, stage: str, phase: Phase | None) -> Outcome:
    chain = list(_chain(error))
    # An assertion's text is the user's data, and may quote any error.
    text = "\n".join(_message(link) for link in chain if not isinstance(link, AssertionError))
    if (
        any(map(_is_machine_error, chain))
        or _MACHINE.search(text)
        or out_of_memory.MESSAGE.search(text)
    ):
        return Outcome.MACHINE_ERROR
    if isinstance(error, DeviceFault) or (phase is not Phase.COMPILE and _FAULT.search(text)):
        return Outcome.FAULT
    if phase is Phase.IMPORT or isinstance(error, ImportError):
        return Outcome.IMPORT_ERROR
    if phase is Phase.COMPILE or any(each.is_compile_error(error) for each in HOOKS):
        return Outcome.COMPILE_ERROR
    if isinstance(error, subprocess.TimeoutExpired) or "from pytest-timeout" in text:
        return Outcome.HANG
    return Outcome.WRONG if stage != "setup" and _is_failed_check(error) else Outcome.ERROR


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):  # A chain can be a loop.
        if error is None:
            return
        yield error
        error = error.__cause__


def _is_machine_error(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM)
    if isinstance(error, AssertionError):
        return error.args == (_NO_CUDA_IN_TORCH,)
    return isinstance(error, MemoryError | MachineError)


def _is_failed_check(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(_is_failed_check, error.exceptions))
    return is_instance(error, *_FAILED_CHECKS)


def _message(error: BaseException) -> str:
    """The error's text, cause first: a toolchain may open with a blank line or with source code."""
    text = "".join(traceback.format_exception_only(error)).strip()
    if not isinstance(error, AssertionError) and (diagnostic := _DIAGNOSTIC.search(text)):
        return f"{diagnostic[0]}\n{text}"
    return re.sub(r"\A([\w.]+:)\s+", r"\1 ", text)
