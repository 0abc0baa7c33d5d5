"""The kernel against a float64 reference, on whichever GPU is present."""

from kernelgate.fixtures.attention import attention_output
from kernelgate.fixtures.production import assert_copies_close, on_the_gpu
from kernelgate.suites.amd_flash_attention.grids import FAST, KERNELS, ORDINARY, edges, turns
from kernelgate.suites.amd_flash_attention.launching import build, check
from kernelgate.suites.amd_flash_attention.variants import Shape, Tiling, Variant
from kernelgate.testing import cases, deadline, same_kernel, timed

pytestmark = same_kernel("kernel")


@cases("kernel, shape", [(k, shape) for k in KERNELS for shape in edges(k.tiling)])
def test_tile_edges(gpu, kernel, shape):
    check(gpu, build(gpu, kernel), kernel, shape)


@cases("kernel, shape", [(k, shape) for k in KERNELS + FAST for shape in turns(k.tiling)])
def test_pipeline_restarts_for_each_tile(gpu, kernel, shape):
    check(gpu, build(gpu, kernel), kernel, shape)


@deadline("launch", 8)
@cases("kernel", [Variant(Tiling(64, 64, 128), causal=True, specialised=True)])
def test_while_with_default_passes(gpu, kernel):
    """The other `while` kernels turn warp specialisation off, which some versions need."""
    check(gpu, build(gpu, kernel), kernel, ORDINARY)


@timed("forward")
@cases("kernel", FAST[:2])
def test_production_size(gpu, kernel):
    """The batch repeats one sequence, so that one reference checks every element."""
    built, batch, length = build(gpu, kernel), 32, 2048
    if gpu.target.runs:
        with on_the_gpu():
            one = Shape(length, length, batch=1, kv_heads=4).draw(kernel)
            want = attention_output(*one, causal=kernel.causal)
        q, k, v = (gpu.input(tensor.expand(batch, -1, -1, -1).contiguous()) for tensor in one)
        out = gpu.output(*q.shape, dtype=kernel.dtype)
        gpu.launch(built, q, k, v, out, length // kernel.tiling.block_m)
        assert_copies_close(out, want, "out")
