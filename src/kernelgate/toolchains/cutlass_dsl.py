"""NVIDIA's CuTe DSL."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from packaging.version import Version

from kernelgate.machine import Target
from kernelgate.outcomes import Phase
from kernelgate.phases import phase
from kernelgate.records import Identity
from kernelgate.records.code import Code
from kernelgate.toolchains import cutlass_dsl_code
from kernelgate.toolchains.adapter import Toolchain, is_instance


class CutlassDsl(Toolchain):
    name = "cutlass-dsl"
    distribution = "nvidia-cutlass-dsl"
    factors = ("cu13",)
    suites = ("flash_attention_4", "schedulers", "language/cute_probes", "language/surface")
    preload = ("cutlass.cute",)
    # FlashAttention 2's regular `flash_attn` package would hide version 4's namespace package.
    owns = ("nvidia-cutlass*", "flash-attn*", "fa4", "quack-kernels", "apache-tvm-ffi")
    launchers = (
        "cutlass.base_dsl.jit_executor:JitExecutor.run_compiled_program",
        "cutlass.cutlass_dsl.tvm_ffi_provider:TVMFFIJitCompiledFunction.__call__",
        "cutlass.cutlass_dsl.tvm_ffi_provider:TVMFFIJitCompiledFunctionWithKwargs.__call__",
    )
    kernel_methods = (
        "cutlass.base_dsl.jit_executor:JitCompiledFunction.__init__",
        "cutlass.base_dsl.jit_executor:JitCompiledFunction.__call__",
        "cutlass.base_dsl.jit_executor:JitCompiledFunction.run_compiled_program",
        "cutlass.cutlass_dsl.tvm_ffi_provider:TVMFFIJitCompiledFunction.__call__",
        "cutlass.cutlass_dsl.tvm_ffi_provider:TVMFFIJitCompiledFunctionWithKwargs.__call__",
        "cutlass.base_dsl.export.external_binary_module:ExternalBinaryModule.__init__",
    )
    generated = ("*.ptx",)

    def install_steps(self, version: Version, factors: Sequence[str]) -> list[list[str]]:
        if "cu13" not in factors:
            return [[f"{self.distribution}=={version}"]]
        steps = [[f"{self.distribution}[cu13]=={version}"]]
        if version.release < (4, 6):
            # Before 4.6 both builds own the same paths, and the one installed last wins.
            libraries = f"{self.distribution}-libs-cu13=={version}"
            steps.append(["--force-reinstall", "--no-deps", libraries])
        return steps

    def pinned(self, version: Version, factors: Sequence[str]) -> Identity:
        return Identity(self.name, str(version), "cu13" if "cu13" in factors else "cu12")

    def imported(self) -> Identity:
        import cutlass.cute

        version = str(Version(cutlass.__version__))
        return Identity(self.name, version, f"cu{cutlass.CUDA_VERSION.major}")

    def cache_environment(self, folder: Path) -> dict[str, str]:
        return {
            "CUTE_DSL_CACHE_DIR": str(folder / "cute-dsl"),
            "FLASH_ATTENTION_CUTE_DSL_CACHE_DIR": str(folder / "flash-attention"),
            "QUACK_CACHE_DIR": str(folder / "quack"),
        }

    def dump_environment(self, folder: Path) -> dict[str, str]:
        keep = {"CUTE_DSL_KEEP": "ptx", "CUTE_DSL_KEEP_PTX": "1"}  # The second is for before 4.5.
        return self.cache_environment(folder) | keep | {"CUTE_DSL_DUMP_DIR": str(folder)}

    def target_environment(self, target: Target) -> dict[str, str]:
        return {} if target.runs else {"CUTE_DSL_ARCH": target.arch}

    def watch_compiles(self) -> None:
        compile = getattr(sys.modules.get("cutlass.cute"), "compile", None)
        compiler = type(compile)
        if compiler.__name__ == "CompileCallable" and not hasattr(compiler.__call__, "__wrapped__"):
            setattr(compiler, "__call__", phase(Phase.COMPILE)(compiler.__call__))  # noqa: B010

    def is_compile_error(self, error: BaseException) -> bool:
        return is_instance(error, "DSLBaseError") and not is_instance(error, "DSLCudaRuntimeError")

    def is_kernel(self, value: object) -> bool:
        if is_instance(value, "JitCompiledFunction"):
            return vars(value).get("ir_module") is not None  # Else its file has been read.
        return is_instance(value, "ExternalBinaryModule")

    def read_code(self, kernel: Any, arguments: Sequence[Any]) -> Iterable[Code]:
        if is_instance(kernel, "ExternalBinaryModule"):  # As from a library's own disk cache.
            return cutlass_dsl_code.read_exported(Path(arguments[0]))
        return cutlass_dsl_code.read(kernel)
