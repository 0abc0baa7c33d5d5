"""Planted faults, which the reference and these inputs must catch."""

from kernelgate.suites.amd_flash_attention.grids import LONG, ORDINARY
from kernelgate.suites.amd_flash_attention.launching import build, check
from kernelgate.suites.amd_flash_attention.variants import Tiling, Variant
from kernelgate.testing import mutants, same_kernel

pytestmark = same_kernel("mutant")

KERNEL = Variant(Tiling(64, 64, 128, stages=1), causal=True)


@mutants(causal_off_by_one="wrong", wrong_kv_head="wrong", missing_rescale="wrong")
def test_masked_grouped_softmax(gpu, mutant):
    check(gpu, build(gpu, KERNEL, mutant), KERNEL, ORDINARY)


@mutants(fp16_accumulation="wrong")
def test_long_sum(gpu, mutant):
    check(gpu, build(gpu, KERNEL, mutant), KERNEL, LONG)
