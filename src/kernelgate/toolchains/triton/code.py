"""Finds the machine code of a kernel that Triton has compiled."""

from dataclasses import replace
from typing import Any

from kernelgate.records.model import KernelFacts
from kernelgate.toolchains.cubin.reader import read_kernels


def read(kernel: Any) -> list[KernelFacts]:
    if kernel.metadata.target.backend != "cuda":
        return []
    found = read_kernels(kernel.asm["cubin"])
    return [replace(code, dynamic_shared=kernel.metadata.shared) for code in found]
