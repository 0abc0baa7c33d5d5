"""All that a suite uses, built-in or a user's own. docs/writing-cases.md describes it."""

import sys
from pathlib import Path
from typing import NoReturn

from kernelgate.checks import bounds, inputs
from kernelgate.checks.bounds import Reference
from kernelgate.checks.compare import assert_close, assert_exact
from kernelgate.checks.gpu import Gpu
from kernelgate.checks.inputs import around
from kernelgate.code.ledger import own_kernels
from kernelgate.endings import Ended
from kernelgate.envs.manifest import aside_folder, read_manifest
from kernelgate.errors import MachineError
from kernelgate.install.files import changed_files
from kernelgate.install.requirements import unmet_requirements
from kernelgate.install.surface import keep_surface
from kernelgate.machine import Target
from kernelgate.marks import cases, deadline, for_arch, mutants, provoked, same_kernel, timed
from kernelgate.nvcc.library import Library, build_library
from kernelgate.outcomes import Outcome
from kernelgate.phases import phase
from kernelgate.timing.plain import timed_block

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
    """End the case unless the env has this entry of matrix/pins; give its folder if it is aside."""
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
