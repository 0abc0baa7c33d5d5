import torch
from triton import cdiv

from kernelgate.fixtures.production import assert_equal, on_the_gpu
from kernelgate.suites.triton_basics.kernels import BLOCK, TILE, matmul, row_max
from kernelgate.testing import (
    around,
    assert_exact,
    cases,
    inputs,
    mutants,
    same_kernel,
    timed,
)

ROWS = 5


def check_row_max(gpu, values, mutant=None):
    kernel = gpu.build(row_max, gpu.target, mutant)
    rows, cols = values.shape
    y = gpu.output(rows, align=4)
    gpu.launch(kernel, (rows, 1, 1), gpu.input(values, align=4), y, cols)
    assert_exact(y, values.amax(dim=1))


@same_kernel()
@cases("cols", around(BLOCK))
def test_row_max_finds_a_spike_anywhere(gpu, cols):
    check_row_max(gpu, inputs.spikes(cols, spike=-1.0, background=-2.0))


@mutants(zero_padding="wrong")
def test_row_max_ignores_padding(gpu, mutant):
    check_row_max(gpu, inputs.negative(ROWS, BLOCK + 1), mutant)


@same_kernel()
@cases("m, n, k", [(1, 1, 1), (TILE, TILE, TILE), (TILE + 1, TILE - 1, 3 * TILE + 1)])
def test_matmul_is_exact_on_small_integers(gpu, m, n, k):
    kernel = gpu.build(matmul, gpu.target)
    a, b = (inputs.small_integers(*shape, dtype=torch.float16) for shape in ((m, k), (k, n)))
    c = gpu.output(m, n, align=4)
    grid = (cdiv(m, TILE), cdiv(n, TILE), 1)
    gpu.launch(kernel, grid, gpu.input(a, align=2), gpu.input(b, align=2), c, m, n, k)
    assert_exact(c, (a.double() @ b.double()).float())


@timed("row max")
@same_kernel()
def test_row_max_at_production_size(gpu):
    gpu.build(row_max, gpu.target, None)
    if gpu.target.runs:
        with on_the_gpu():
            values = inputs.negative(16384, 32 * BLOCK + 1)
        check_row_max(gpu, values)


@timed("matmul")
@same_kernel()
def test_matmul_at_production_size(gpu):
    kernel = gpu.build(matmul, gpu.target)
    if gpu.target.runs:
        size = 2048
        with on_the_gpu():
            a, b = inputs.small_integers(2, size, size, dtype=torch.float16)
        c, grid = gpu.output(size, size), (size // TILE, size // TILE, 1)
        gpu.launch(kernel, grid, gpu.input(a), gpu.input(b), c, size, size, size)
        assert_equal(c, (a.double() @ b.double()).float(), "c")
