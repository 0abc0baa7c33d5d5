"""Builds generated HIP source into a code object, with no AMD GPU. See docs/toolchains.md."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import tilelang

from kernelgate.errors import MachineError

#: With no ROCm installation to read it from, clang would assume a version without these headers.
_HIP_VERSION = "6.2.0"
#: Those headers lack the FP8 types that TileLang names for gfx950. The kernel uses no FP8.
_OLD_FP8 = ("-DTILELANG_FP8_E4M3_VARIANT=1", "-DTILELANG_FP8_E5M2_VARIANT=1")
_PACKAGE = Path(tilelang.__file__).parent
#: TileLang's templates, and the Composable Kernel headers that the older ones include.
_INCLUDES = ("src", "3rdparty/composable_kernel/include")
_CLANG_VARIABLES = ("HIP_CLANG", "HIP_DEVICE_LIB_PATH", "HIP_PATH")
_TOO_OLD = re.compile(r"invalid target ID|unsupported HIP gpu architecture|device library for gfx")


def find_compiler() -> tuple[str, ...] | None:
    """The start of a command that compiles device code only."""
    if os.environ.get("HIP_CLANG"):
        clang, bitcode, root = (os.environ.get(name, "") for name in _CLANG_VARIABLES)
        found = (
            shutil.which(clang),
            Path(bitcode, "ocml.bc").exists(),
            Path(root, "include", "hip", "hip_runtime.h").exists(),
        )
        for name, is_there in zip(_CLANG_VARIABLES, found, strict=True):
            if not is_there:
                raise MachineError(f"HIP_CLANG is set, but {name} does not lead to its files")
        return (
            *(clang, "-x", "hip", f"--hip-version={_HIP_VERSION}"),
            *(f"--hip-device-lib-path={bitcode}", f"--hip-path={root}"),
            *_OLD_FP8,
        )
    rocm = os.environ.get("ROCM_PATH", "/opt/rocm")
    hipcc = shutil.which("hipcc", path=f"{rocm}/bin") or shutil.which("hipcc")
    return (hipcc,) if hipcc else None


def code_object(compiler: tuple[str, ...], source: str, arch: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        kernel, result = Path(folder, "kernel.hip"), Path(folder, "kernel.hsaco")
        kernel.write_text(source)
        # TileLang includes rocWMMA only for its bfloat16 type. A real copy is found first.
        stand_in = Path(folder, "rocwmma", "rocwmma.hpp")
        stand_in.parent.mkdir()
        stand_in.write_text("#include <hip/hip_bfloat16.h>\n")
        command = [
            *compiler,
            *("-std=c++17", "-O3", "-w", f"--offload-arch={arch}"),
            *("--cuda-device-only", "--no-gpu-bundle-output"),
            *(f"-I{_PACKAGE / include}" for include in _INCLUDES),
            *("-idirafter", folder),
            *("-o", str(result), str(kernel)),
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            errors = [line for line in done.stderr.splitlines() if "error" in line]
            raise RuntimeError("\n".join(errors[:5]) or done.stderr)
        return result.read_bytes()


def knows(compiler: tuple[str, ...], arch: str) -> bool:
    """Whether it is new enough for `arch`, and has that GPU's device libraries."""
    command = [*compiler, f"--offload-arch={arch}", "--cuda-device-only", "-###"]
    command += ["-x", "hip", "-c", os.devnull]
    return not _TOO_OLD.search(subprocess.run(command, capture_output=True, text=True).stderr)
