"""The kernel against a float64 reference, on whichever GPU is present."""

from kernelgate.suites.amd_flash_attention.grids import FAST, KERNELS, ORDINARY, edges, turns
from kernelgate.suites.amd_flash_attention.launching import build, check
from kernelgate.suites.amd_flash_attention.variants import Tiling, Variant
from kernelgate.testing import cases, same_kernel

pytestmark = same_kernel("kernel")


@cases("kernel, shape", [(k, shape) for k in KERNELS for shape in edges(k.tiling)])
def test_tile_edges(gpu, kernel, shape):
    check(gpu, build(gpu, kernel), kernel, shape)


@cases("kernel, shape", [(k, shape) for k in KERNELS + FAST for shape in turns(k.tiling)])
def test_pipeline_restarts_for_each_tile(gpu, kernel, shape):
    check(gpu, build(gpu, kernel), kernel, shape)


@cases("kernel", [Variant(Tiling(64, 64, 128), causal=True, specialised=True)])
def test_while_with_default_passes(gpu, kernel):
    """The other `while` kernels turn warp specialisation off, which some versions need."""
    check(gpu, build(gpu, kernel), kernel, ORDINARY)
