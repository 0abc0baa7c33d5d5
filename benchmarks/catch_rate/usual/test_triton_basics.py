from kernelgate.suites.triton_basics.kernels import BLOCK
from kernelgate.suites.triton_basics.test_kernels import check_row_max
from kernelgate.testing import mutants


@mutants(zero_padding="wrong")
def test_row_max(gpu, draw, mutant):
    check_row_max(gpu, draw(32, 2 * BLOCK), mutant)
