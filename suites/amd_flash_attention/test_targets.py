"""The kernel for AMD's GPUs by name, and the tilings that the report had to give up."""

import re
from contextlib import contextmanager

import pytest

from kernelgate.fixtures.tilelang_targets import lower
from kernelgate.suites.amd_flash_attention import hip
from kernelgate.suites.amd_flash_attention.grids import AMD_KERNELS, ORDINARY, REPORTED
from kernelgate.suites.amd_flash_attention.kernel import flash_attention
from kernelgate.suites.amd_flash_attention.launching import build, check
from kernelgate.suites.amd_flash_attention.variants import Variant
from kernelgate.testing import cases, for_arch, lowered, phase, unsupported

ELF, AMDGPU = b"\x7fELF", 224
#: The errors that name the cause and the remedy. An internal assertion is not one of them.
REFUSAL = re.compile(r"(No valid warp partition for T\.gemm|T\.gemm cannot split a).*")

each_amd_arch = pytest.mark.parametrize(
    "arch", [pytest.param(a, marks=for_arch(a), id=f"arch={a}") for a in ("gfx942", "gfx950")]
)


@contextmanager
def may_refuse():
    try:
        yield
    except Exception as error:
        if refusal := REFUSAL.search(str(error)):
            unsupported(refusal[0])
        raise


def build_for_amd(gpu, kernel, arch):
    with phase("compile"):
        source = lower(flash_attention(kernel), arch, kernel.pass_configs)
    assert re.search(r"__builtin_amdgcn_mfma_|tl::gemm_[rs]s<", source), "no matrix-core product"
    if not (compiler := hip.find_compiler()):
        lowered("there is no HIP compiler here")
    if not hip.knows(compiler, arch):
        lowered(f"the HIP compiler here does not know {arch}")
    code = gpu.build(hip.code_object, compiler, source, arch)
    assert (code[:4], code[18]) == (ELF, AMDGPU), "not an AMD code object"
    assert b"attention_kernel.kd" in code, "the code object lacks the kernel"


@each_amd_arch
@cases("kernel", AMD_KERNELS)
def test_builds_for_amd(gpu, kernel, arch):
    build_for_amd(gpu, kernel, arch)


@each_amd_arch
@cases("tiling", REPORTED)
def test_reported_tiling_for_amd(gpu, tiling, arch):
    with may_refuse():
        build_for_amd(gpu, Variant(tiling), arch)


@cases("tiling", REPORTED)
def test_reported_tiling(gpu, tiling):
    with may_refuse():
        kernel = build(gpu, Variant(tiling))
    check(gpu, kernel, Variant(tiling), ORDINARY)
