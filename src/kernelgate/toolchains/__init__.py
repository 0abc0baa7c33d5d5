"""One adapter a toolchain holds all that differs between toolchains and their versions."""

from kernelgate.toolchains.adapter import Toolchain
from kernelgate.toolchains.cutlass_dsl import CutlassDsl

TOOLCHAINS: dict[str, Toolchain] = {toolchain.name: toolchain for toolchain in [CutlassDsl()]}

__all__ = ["TOOLCHAINS", "Toolchain"]
