"""Installs Triton."""

from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from kernelgate.records import Identity
from kernelgate.toolchains.installer import Toolchain


class Triton(Toolchain):
    name = "triton"
    distribution = "triton"
    package = "triton"
    kernel_decorator = "jit"
    suites = (
        "triton_attention",
        "triton_reduce_tails",
        "triton_basics",
        "language/triton_probes",
        "language/surface",
        "generated",
    )
    preload = ("triton",)
    # Nightly and ROCm builds of torch bring the same module under other names.
    owns = ("triton", "pytorch-triton", "pytorch-triton-rocm", "triton-rocm")
    incidental = True
    comes_with_torch = True
    downloads = (".triton/llvm", ".triton/nvidia")
    home_variables = ("TRITON_HOME",)
    generated = ("*.ttgir", "*.ptx")

    @property
    def published_as(self) -> tuple[str, ...]:
        return self.owns

    def install_steps(self, version: Version, factors: Sequence[str]) -> list[list[str]]:
        return [[f"{self.distribution}=={version}"]]

    def pinned(self, version: Version, factors: Sequence[str]) -> Identity:
        return Identity(self.name, version.base_version)  # The module reports only this part.

    def imported(self) -> Identity:
        import triton

        return Identity(self.name, Version(triton.__version__).base_version)

    def cache_environment(self, folder: Path) -> dict[str, str]:
        return {"TRITON_CACHE_DIR": str(folder / "triton")}
