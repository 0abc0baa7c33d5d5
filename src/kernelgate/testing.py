"""The public API for suites, built-in or a user's own. docs/writing-cases.md describes it."""

import sys
from pathlib import Path
from typing import NoReturn

from kernelgate.case.endings import Ended
from kernelgate.case.kernel_log import own_kernels
from kernelgate.case.marks import cases, deadline, for_arch, mutants, provoked, same_kernel, timed
from kernelgate.case.phases import phase
from kernelgate.checks.gpu import Gpu
from kernelgate.checks.install.distributions import changed_files, unmet_requirements
from kernelgate.checks.install.surface import keep_surface
from kernelgate.checks.timing.plain import timed_block
from kernelgate.checks.values import bounds, inputs
from kernelgate.checks.values.bounds import Reference
from kernelgate.checks.values.compare import assert_close, assert_exact
from kernelgate.checks.values.inputs import around
from kernelgate.errors import MachineError
from kernelgate.machine.hardware import Target
from kernelgate.machine.manifest import aside_folder, read_manifest
from kernelgate.records.outcomes import Outcome
from kernelgate.toolchains.nvcc.library import Library, build_library

__all__ = [
    "Gpu",
    "Library",
    "Reference",
    "Target",
    "around",
    "assert_close",
    "assert_exact",
    "bounds",
    "build_library",
    "cases",
    "changed_files",
    "companion",
    "deadline",
    "for_arch",
    "inputs",
    "keep_surface",
    "lowered",
    "mutants",
    "own_kernels",
    "phase",
    "pinned_toolchain",
    "provoked",
    "same_kernel",
    "timed",
    "timed_block",
    "unmet_requirements",
    "unsupported",
]


def unsupported(reason: str) -> NoReturn:
    """End the case: this version lacks the feature, or clearly refuses it."""
    raise Ended(Outcome.UNSUPPORTED, reason)


def lowered(reason: str) -> NoReturn:
    """End the case: its source was generated, but no compiler for the target is here."""
    raise Ended(Outcome.LOWERED, reason)


def companion(name: str) -> Path:
    """Return the folder of this entry of matrix/pins, or end the case if the env lacks it."""
    manifest = read_manifest(Path(sys.prefix))
    if manifest and (absence := manifest.absent.get(name)):
        if absence.outcome is Outcome.UNSUPPORTED:
            unsupported(absence.reason)
        raise MachineError(absence.reason)
    return aside_folder(Path(sys.prefix), name)


def pinned_toolchain() -> str | None:
    """The name of the toolchain that this env pins. None outside kernelgate's own envs."""
    manifest = read_manifest(Path(sys.prefix))
    return manifest.toolchain.name if manifest else None
