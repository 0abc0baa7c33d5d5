from kernelgate.fixtures.scaled_gemm import exact_result, integer_operands
from kernelgate.suites.cutlass_epilogues import rowwise
from kernelgate.suites.cutlass_epilogues.building import ON_HOPPER
from kernelgate.suites.cutlass_epilogues.variants import SWAPPED
from kernelgate.testing import assert_exact, mutants


@ON_HOPPER
@mutants(scales_exchanged="wrong", scale_off_by_one_row="wrong", unmasked_last_column="fault")
def test_wiring(gpu, mutant):
    """The vectors are padded, so it is the values that must give the first two away."""
    operands = integer_operands(136, 136, 128, SWAPPED.dtype, SWAPPED.bias)
    d = rowwise.run(gpu, gpu.build(rowwise.build, SWAPPED), operands, padded=True, mutant=mutant)
    assert_exact(d, exact_result(operands), "D")
