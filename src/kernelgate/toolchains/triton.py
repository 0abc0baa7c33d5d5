"""Triton. docs/development.md walks through this adapter."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from kernelgate.code.cubin import read_kernels
from kernelgate.machine import Target
from kernelgate.outcomes import Phase
from kernelgate.phases import phase
from kernelgate.records import Identity
from kernelgate.records.code import Code
from kernelgate.toolchains.adapter import Toolchain, is_instance


class Triton(Toolchain):
    name = "triton"
    distribution = "triton"
    suites = ("triton_basics",)
    preload = ("triton",)
    # Nightly and ROCm builds of torch bring the same module under other names.
    owns = ("triton", "pytorch-triton*", "triton-rocm")
    launchers = (
        "triton.backends.nvidia.driver:CudaLauncher.__call__",
        "triton.backends.amd.driver:HIPLauncher.__call__",
    )
    kernel_sources = ("triton.runtime.jit:JITFunction.run",)
    kernel_methods = (
        "triton.compiler.compiler:CompiledKernel.__init__",
        "triton.compiler.compiler:CompiledKernel.__getitem__",
    )
    incidental = True
    generated = ("*.ttgir", "*.ptx")

    def install_steps(self, version: Version, factors: Sequence[str]) -> list[list[str]]:
        return [[f"{self.distribution}=={version}"]]

    def pinned(self, version: Version, factors: Sequence[str]) -> Identity:
        return Identity(self.name, version.base_version)  # All that the module says of itself.

    def imported(self) -> Identity:
        import triton

        return Identity(self.name, Version(triton.__version__).base_version)

    def cache_environment(self, folder: Path) -> dict[str, str]:
        return {"TRITON_CACHE_DIR": str(folder / "triton")}

    def target_environment(self, target: Target) -> dict[str, str]:
        return {}

    def watch_compiles(self) -> None:
        # A jitted function takes `compile` from `triton.compiler` at its first launch.
        for module in filter(None, map(sys.modules.get, ("triton", "triton.compiler"))):
            compile = getattr(module, "compile", None)
            if compile and not hasattr(compile, "__wrapped__"):
                vars(module)["compile"] = phase(Phase.COMPILE)(compile)

    def is_compile_error(self, error: BaseException) -> bool:
        """`OutOfResources` comes at the launch, but from what the compiler made."""
        kinds = {kind.__name__ for kind in type(error).__mro__ if "triton" in kind.__module__}
        return bool(kinds & {"CompilationError", "OutOfResources", "PTXASError"})

    def is_kernel(self, value: object) -> bool:
        return is_instance(value, "CompiledKernel")

    def read_code(self, kernel: Any, arguments: Sequence[Any]) -> Iterable[Code]:
        if kernel.metadata.target.backend != "cuda":
            return ()
        found = read_kernels(kernel.asm["cubin"])
        return [replace(code, dynamic_shared=kernel.metadata.shared) for code in found]
