"""With guard pages, poison, a second launch, a float64 reference and a bound for each element."""

from benchmarks.runner.workload.kernels import COLS, ROWS, TILINGS, build, operands
from kernelgate.testing import assert_close, bounds, cases, same_kernel


@same_kernel("tiling")
@cases("rows", ROWS)
@cases("tiling", TILINGS)
def test_product(gpu, tiling, rows):
    kernel = gpu.build(build, tiling)
    a, b = operands(tiling, rows)
    c = gpu.output(rows, COLS, dtype=a.dtype)
    gpu.launch(kernel, gpu.input(a), gpu.input(b), c)
    assert_close(c, bounds.rounded(bounds.matmul(a, b), a.dtype))
