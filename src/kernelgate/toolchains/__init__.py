"""One adapter a toolchain holds all that differs between toolchains and their versions."""

from kernelgate.toolchains.adapter import PLAIN, Toolchain
from kernelgate.toolchains.cutlass import Cutlass
from kernelgate.toolchains.cutlass_dsl import CutlassDsl
from kernelgate.toolchains.tilelang import TileLang
from kernelgate.toolchains.triton import Triton

TOOLCHAINS: dict[str, Toolchain] = {
    each.name: each for each in [CutlassDsl(), TileLang(), Cutlass(), Triton()]
}

__all__ = ["PLAIN", "TOOLCHAINS", "Toolchain"]
