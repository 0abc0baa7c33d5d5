import torch

from kernelgate.fixtures import two_four
from kernelgate.suites.cutlass_epilogues import sparse
from kernelgate.suites.cutlass_epilogues.building import ON_HOPPER, refuses
from kernelgate.testing import assert_close, assert_exact, cases, inputs, same_kernel

pytestmark = [ON_HOPPER, same_kernel("dtype"), cases("dtype", sparse.TILES)]

# M goes in steps of 32, N of 8 and K of 64: the least, both sides of a tile, more than the stages.
SHAPES = [(32, 8, 64), (96, 120, 128), (256, 128, 64), (288, 136, 192), (512, 264, 1088)]


def product(gpu, draw, dtype, m, n, k, alpha, beta):
    library = gpu.build(sparse.build, dtype)
    a, b = two_four.pruned(draw(m, k, dtype=dtype)), draw(n, k, dtype=dtype)
    bias, d = draw(m, dtype=dtype), gpu.output(m, n, dtype=dtype)
    tensors = map(gpu.input, (*two_four.compressed(a), b, bias))
    gpu.launch(sparse.gemm, library, *tensors, d, alpha, beta)
    return d, two_four.reference(a, b, bias, alpha, beta)


@cases("m, n, k", SHAPES)
def test_small_integers(gpu, dtype, m, n, k):
    d, want = product(gpu, inputs.small_integers, dtype, m, n, k, alpha=0.5, beta=-2.0)
    assert_exact(d, want.value.to(dtype), "D", tile=sparse.TILES[dtype])


@cases("m, n, k", SHAPES[-2:])
def test_normal_values(gpu, dtype, m, n, k):
    d, want = product(gpu, inputs.normal, dtype, m, n, k, alpha=-0.3, beta=4.0)
    assert_close(d, want, "D", tile=sparse.TILES[dtype])


@cases("m, n, k", [(48, 128, 128), (128, 12, 128), (128, 128, 96)])
def test_refusal_touches_nothing(gpu, dtype, m, n, k):
    library = gpu.build(sparse.build, dtype)
    shapes = [(m, k // 2), (m, k // 16), (n, k), (m,), (m, n)]
    tensors = [gpu.input(torch.ones(shape, dtype=dtype)) for shape in shapes]
    assert gpu.launch(refuses, sparse.gemm, library, *tensors, 1.0, 1.0)
