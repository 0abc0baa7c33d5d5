"""Finds the machine code of a kernel that Triton has compiled."""

from dataclasses import replace
from typing import Any

from kernelgate.code.cubin import read_kernels
from kernelgate.records.code import Code


def read(kernel: Any) -> list[Code]:
    if kernel.metadata.target.backend != "cuda":
        return []
    found = read_kernels(kernel.asm["cubin"])
    return [replace(code, dynamic_shared=kernel.metadata.shared) for code in found]
