"""Two of the Triton suite's kernels at production size, with a slowdown that can be PLANTED."""

from collections.abc import Callable
from importlib.util import find_spec

import torch

from kernelgate.fixtures.production import assert_equal, on_the_gpu
from kernelgate.suites.triton_basics.kernels import BLOCK, TILE, matmul, row_max
from kernelgate.testing import Gpu, inputs, timed

PLANTED = find_spec("planted_slowdown") is not None


def launch(kernel: Callable[..., None], grid: tuple[int, ...], *arguments: object) -> None:
    """If PLANTED, compute one block in 11 again. With the gap between launches, that costs 10%."""
    kernel(grid, *arguments)
    if PLANTED:
        kernel((grid[0] // 11, *grid[1:]), *arguments)


@timed("row max")
def test_bound_by_memory(gpu: Gpu) -> None:
    kernel, rows, cols = gpu.build(row_max, gpu.target), 81920, 32 * BLOCK
    if gpu.target.runs:
        with on_the_gpu():
            x = inputs.negative(rows, cols)
        y = gpu.output(rows)
        gpu.launch(launch, kernel, (rows, 1, 1), gpu.input(x), y, cols)
        assert_equal(y, x.amax(dim=1), "y")


@timed("matmul")
def test_bound_by_arithmetic(gpu: Gpu) -> None:
    kernel, m, n, k = gpu.build(matmul, gpu.target), 10240, 4096, 1024
    if gpu.target.runs:
        with on_the_gpu():
            a, b = (inputs.small_integers(*size, dtype=torch.float16) for size in ((m, k), (k, n)))
        c, grid = gpu.output(m, n), (m // TILE, n // TILE, 1)
        gpu.launch(launch, kernel, grid, gpu.input(a), gpu.input(b), c, m, n, k)
        assert_equal(c, (a.double() @ b.double()).float(), "c")
