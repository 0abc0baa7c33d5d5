"""Builds the kernel for the case's GPU, and holds a launch against the reference."""

from typing import Any

import pytest

from kernelgate.fixtures.attention import attention_output
from kernelgate.fixtures.tilelang_targets import compile_kernel
from kernelgate.suites.amd_flash_attention.kernel import flash_attention
from kernelgate.suites.amd_flash_attention.variants import Shape, Variant
from kernelgate.testing import Gpu, Target, assert_close

#: The shared memory that a block may have, in KiB. The default is that of NVIDIA's desktop GPUs.
_SHARED = {"gfx": 64, "gfx950": 160, "sm_80": 163, "sm_90a": 227, "sm_100a": 227, "": 99}


def compile_attention(variant: Variant, target: Target, mutant: str | None = None) -> Any:
    program = flash_attention(variant, mutant)
    return compile_kernel(program, target, pass_configs=variant.pass_configs)


def build(gpu: Gpu, variant: Variant, mutant: str | None = None) -> Any:
    arch = gpu.target.arch
    limit = _SHARED[max(filter(arch.startswith, _SHARED), key=len)]
    if variant.shared_bytes > 1024 * limit:
        pytest.skip(f"these tiles do not fit the {limit} KiB of shared memory of {arch}")
    return gpu.build(compile_attention, variant, gpu.target, mutant)


def check(gpu: Gpu, kernel: Any, variant: Variant, shape: Shape, *, fixed: bool = False) -> None:
    """A kernel with a `fixed` shape has its splits built in."""
    __tracebackhide__ = True
    q, k, v = shape.draw(variant)
    out = gpu.output(*q.shape, dtype=variant.dtype)
    gpu.launch(kernel, *map(gpu.input, (q, k, v)), out, *(() if fixed else (shape.splits,)))
    want = attention_output(q, k, v, causal=variant.causal)
    assert_close(out, want, "out", tile=(1, variant.tiling.block_m, 1, variant.channels))
