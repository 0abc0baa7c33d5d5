import torch

from kernelgate.suites.language.triton_probes.test_atomics import BLOCKS, check_scatter
from kernelgate.suites.language.triton_probes.test_loops import ROWS, check_single
from kernelgate.suites.language.triton_probes.test_masks import BLOCK, check_copy
from kernelgate.suites.language.triton_probes.test_products import check_full_precision
from kernelgate.testing import mutants


@mutants(unmasked_load="fault", store_one_too_many="fault")
def test_copy(gpu, draw, mutant):
    check_copy(gpu, draw(2 * BLOCK), mutant)


@mutants(at_least_one_trip="wrong")
def test_loop(gpu, draw, mutant):
    check_single(gpu, draw(ROWS, 128, dtype=torch.int32), 0, 8, mutant=mutant)


@mutants(max_for_add="wrong")
def test_scatter(gpu, draw, mutant):
    values = draw(BLOCKS * 64, dtype=torch.int32)
    check_scatter(gpu, values, torch.randint(16, values.shape), mutant)


@mutants(tf32_for_ieee="wrong")
def test_product(gpu, draw, mutant):
    check_full_precision(gpu, *draw(2, 32, 32), mutant)
