"""TileLang."""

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
from kernelgate.toolchains import tilelang_code
from kernelgate.toolchains.adapter import PLAIN, Toolchain, is_instance


class TileLang(Toolchain):
    name = "tilelang"
    distribution = "tilelang"
    factors = (PLAIN,)
    suites = (
        "sparse_mla",
        "amd_flash_attention",
        "reduce_tails",
        "language/tilelang_probes",
        "language/surface",
    )
    preload = ("tilelang",)
    owns = ("tilelang", "apache-tvm-ffi")
    launchers = ("tilelang.jit.kernel:JITKernel.__call__",)
    kernel_sources = (
        "tilelang.cache.kernel_cache:KernelCache.cached",
        "tilelang.jit:JITImpl.__call__",
    )
    kernel_methods = (*launchers, "tilelang.jit.kernel:JITKernel.get_kernel_source")
    needs_nvcc = True
    generated = ("device_kernel.cu", "kernel.cu")

    def install_steps(self, version: Version, factors: Sequence[str]) -> list[list[str]]:
        return [[f"{self.distribution}=={version}"]]

    def finish_install(self, site: Path) -> None:
        # Up to 0.1.7.post3 it looks for CUDA 12 in a folder that NVIDIA's wheels do not use.
        searched = site / "nvidia" / "cu12" / "lib"
        for library in sorted(site.glob("nvidia/cuda_*/lib/lib*.so.12")):
            searched.mkdir(parents=True, exist_ok=True)
            (searched / library.name).symlink_to(library)

    def pinned(self, version: Version, factors: Sequence[str]) -> Identity:
        return Identity(self.name, version.public)

    def imported(self) -> Identity:
        import tilelang

        # A local part, as in 0.1.7+cuda.git1234, names the build and not the release.
        return Identity(self.name, Version(tilelang.__version__).public)

    def cache_environment(self, folder: Path) -> dict[str, str]:
        return {
            "TILELANG_CACHE_DIR": str(folder / "tilelang"),
            "TILELANG_TMP_DIR": str(folder / "tilelang" / "tmp"),
            "TVM_FFI_CACHE_DIR": str(folder / "tvm-ffi"),
        }

    def target_environment(self, target: Target) -> dict[str, str]:
        # The import asks torch for a GPU. Unless NVML answers, no later fork can use CUDA.
        return {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}

    def watch_compiles(self) -> None:
        # `tilelang.compile`, `tilelang.jit` and the autotuner all build through this constructor.
        kernel = getattr(sys.modules.get("tilelang.jit.kernel"), "JITKernel", None)
        if kernel and not hasattr(kernel.__init__, "__wrapped__"):
            kernel.__init__ = phase(Phase.COMPILE)(kernel.__init__)

    def is_compile_error(self, error: BaseException) -> bool:
        """TileLang refuses with built-in types, so only the phase can tell."""
        return False

    def is_kernel(self, value: object) -> bool:
        return is_instance(value, "JITKernel")

    def read_code(self, kernel: Any, arguments: Sequence[Any]) -> Iterable[Code]:
        return tilelang_code.read(kernel) if kernel.target.kind.name == "cuda" else ()
