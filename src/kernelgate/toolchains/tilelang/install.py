"""Installs TileLang."""

from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from kernelgate.records import Identity
from kernelgate.toolchains.installer import PLAIN, Toolchain

#: If it is set, the built-in suites compile each kernel alone and with the whole headers.
NO_SHORTCUTS = "KERNELGATE_NO_SHORTCUTS"


class TileLang(Toolchain):
    name = "tilelang"
    distribution = "tilelang"
    package = "tilelang"
    kernel_decorator = "prim_func"
    factors = (PLAIN,)
    suites = (
        "sparse_mla",
        "amd_flash_attention",
        "reduce_tails",
        "language/tilelang_probes",
        "language/surface",
        "generated",
    )
    preload = ("tilelang",)
    owns = ("tilelang", "apache-tvm-ffi")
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

    def dump_environment(self, folder: Path) -> dict[str, str]:
        return self.cache_environment(folder) | {NO_SHORTCUTS: "1"}
