from kernelgate.suites.triton_reduce_tails.test_tails import STEP, check_reduction, check_softmax
from kernelgate.testing import mutants


@mutants(zero_padding="wrong", tail_dropped="wrong")
def test_maximum(gpu, draw, mutant):
    check_reduction(gpu, "max", draw(32, 4 * STEP), 1, mutant)


@mutants(zero_padding="wrong", missing_rescale="wrong")
def test_softmax(gpu, draw, mutant):
    check_softmax(gpu, draw(32, 4 * STEP), 1, mutant)
