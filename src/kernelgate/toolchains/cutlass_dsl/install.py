"""Installs NVIDIA's CuTe DSL."""

from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from kernelgate.records import Identity
from kernelgate.toolchains.installer import Toolchain


class CutlassDsl(Toolchain):
    name = "cutlass-dsl"
    distribution = "nvidia-cutlass-dsl"
    package = "cutlass"
    kernel_decorator = "kernel"
    factors = ("cu13",)
    suites = (
        "flash_attention_4",
        "schedulers",
        "language/cute_probes",
        "language/surface",
        "generated",
    )
    preload = ("cutlass.cute",)
    # FlashAttention 2's regular `flash_attn` package would hide version 4's namespace package.
    owns = ("nvidia-cutlass*", "flash-attn*", "fa4", "quack-kernels", "apache-tvm-ffi")
    generated = ("*.ptx",)

    @property
    def published_as(self) -> tuple[str, ...]:
        libraries = (f"{self.distribution}-libs-{each}" for each in ("base", "cu12", "cu13"))
        return (self.distribution, *libraries)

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
