import math

import torch

from kernelgate.suites.language.cute_probes import reductions
from kernelgate.suites.language.cute_probes.control_flow import check_program
from kernelgate.suites.language.cute_probes.conversions import check_narrow
from kernelgate.suites.language.cute_probes.copies import Copy, check_copy
from kernelgate.suites.language.cute_probes.mma import WarpMma, check_product
from kernelgate.suites.language.cute_probes.pipelines import WIDTH, Ring, check_ring
from kernelgate.suites.language.cute_probes.programs import effects, loops
from kernelgate.testing import mutants


@mutants(last_row_not_loaded="wrong")
def test_pipeline(gpu, draw, mutant):
    trips = [8] * 6
    check_ring(gpu, draw(sum(trips), WIDTH), trips, Ring("cp_async", "groups", 3), mutant)


@mutants(body_before_test="wrong")
def test_loop(gpu, mutant):
    check_program(gpu, loops, "counted_while", mutant)


@mutants(evaluated_again="wrong")
def test_effect(gpu, mutant):
    check_program(gpu, effects, "result_used_twice", mutant)


@mutants(starts_from_zero="wrong")
def test_vector_reduction(gpu, draw, mutant):
    size = math.prod(reductions.SHAPE)
    reductions.check_vector(gpu, draw(size, size), "max", "rows", mutant)


@mutants(last_shuffle_left_out="wrong")
def test_warp_reduction(gpu, draw, mutant):
    reductions.check_warp(gpu, draw(32, 32), "max", mutant)


@mutants(partial_sums_in_half="wrong")
def test_block_reduction(gpu, draw, mutant):
    reductions.check_block(gpu, draw(96, 96), "add", mutant)


@mutants(limit_inclusive="wrong", one_wave_only="wrong")
def test_copy(gpu, draw, mutant):
    copy = Copy("registers>global", bits=128, run=1, threads=32, limit="dynamic")
    rows, cols = copy.tile(32)
    check_copy(gpu, draw(3 * rows, cols), copy, cols, mutant)


@mutants(last_step_left_out="wrong", result_in_bfloat16="wrong")
def test_warp_mma(gpu, draw, mutant):
    a, b = draw(2, 32, 64, dtype=torch.float16)
    check_product(gpu, a, b, WarpMma("float32", "kk", 16, (2, 2), "matrix"), mutant)


@mutants(rounded_twice="wrong")
def test_conversion(gpu, draw, mutant):
    check_narrow(gpu, draw(4096), "float8_e4m3fn", 4, mutant)
