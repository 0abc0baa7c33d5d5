from kernelgate.fixtures.scaled_gemm import integer_operands, normal_operands, reference
from kernelgate.suites.cutlass_epilogues import rowwise
from kernelgate.suites.cutlass_epilogues.building import ON_HOPPER
from kernelgate.suites.cutlass_epilogues.variants import SWAPPED
from kernelgate.testing import assert_close, inputs, mutants

pytestmark = ON_HOPPER


def check(gpu, draw, library, mutant=None):
    make = normal_operands if draw is inputs.normal else integer_operands
    operands = make(256, 256, 256, SWAPPED.dtype, SWAPPED.bias)
    d = rowwise.run(gpu, library, operands, mutant=mutant)
    assert_close(d, reference(operands, fast=SWAPPED.fast), "D")


@mutants(scales_exchanged="wrong", scale_off_by_one_row="wrong", unmasked_last_column="fault")
def test_wiring(gpu, draw, mutant):
    check(gpu, draw, gpu.build(rowwise.build, SWAPPED), mutant)


@mutants(bias_before_scaling="wrong")
def test_bias(gpu, draw, mutant):
    check(gpu, draw, gpu.build(rowwise.build, SWAPPED, bias_before_scaling=bool(mutant)))
