"""All that is specific to a toolchain, in one folder each. This file is the list of them."""

from kernelgate.toolchains.adapter import PLAIN, Toolchain
from kernelgate.toolchains.cutlass.install import Cutlass
from kernelgate.toolchains.cutlass_dsl.install import CutlassDsl
from kernelgate.toolchains.tilelang.install import TileLang
from kernelgate.toolchains.triton.install import Triton

TOOLCHAINS: dict[str, Toolchain] = {
    each.name: each for each in [CutlassDsl(), TileLang(), Cutlass(), Triton()]
}

__all__ = ["PLAIN", "TOOLCHAINS", "Toolchain"]
