"""Faults planted in the probes, each of which the probe's own inputs must show."""

import math

import torch

from kernelgate.suites.language.cute_probes import reductions
from kernelgate.suites.language.cute_probes.control_flow import check_program
from kernelgate.suites.language.cute_probes.conversions import around_every_code, check_narrow
from kernelgate.suites.language.cute_probes.copies import Copy, check_copy
from kernelgate.suites.language.cute_probes.mma import WarpMma, check_product
from kernelgate.suites.language.cute_probes.pipelines import WIDTH, Ring, check_ring
from kernelgate.suites.language.cute_probes.programs import effects, loops
from kernelgate.testing import deadline, inputs, mutants

pytestmark = deadline("launch", 8)


@mutants(last_row_not_loaded="wrong")
def test_pipeline(gpu, mutant):
    trips = [0, 1, 2, 3, 4, 7]
    rows = inputs.small_integers(sum(trips), WIDTH)
    check_ring(gpu, rows, trips, Ring("cp_async", "groups", 3), mutant)


@mutants(body_before_test="wrong")
def test_loop(gpu, mutant):
    """Only a loop of no trips shows it."""
    check_program(gpu, loops, "counted_while", mutant)


@mutants(evaluated_again="wrong")
def test_effect(gpu, mutant):
    check_program(gpu, effects, "result_used_twice", mutant)


@mutants(starts_from_zero="wrong")
def test_vector_reduction(gpu, mutant):
    values = reductions.lone_values("max", math.prod(reductions.SHAPE), torch.float32)
    reductions.check_vector(gpu, values, "max", "rows", mutant)


@mutants(last_shuffle_left_out="wrong")
def test_warp_reduction(gpu, mutant):
    reductions.check_warp(gpu, reductions.lone_values("max", 32, torch.float32), "max", mutant)


@mutants(partial_sums_in_half="wrong")
def test_block_reduction(gpu, mutant):
    """A lone value is too large for float16 to hold the ones beside it."""
    values = inputs.spikes(96, spike=4098.0, background=1.0)
    reductions.check_block(gpu, values, "add", mutant)


@mutants(limit_inclusive="wrong", one_wave_only="wrong")
def test_copy(gpu, mutant):
    copy = Copy("registers>global", bits=128, run=1, threads=32, limit="dynamic")
    rows, cols = copy.tile(32)
    check_copy(gpu, inputs.small_integers(2 * rows + 1, cols), copy, cols - 4, mutant)


@mutants(last_step_left_out="wrong", result_in_bfloat16="wrong")
def test_warp_mma(gpu, mutant):
    """All positive, so that the sums outgrow the 8 bits of bfloat16."""
    a, b = (inputs.small_integers(32, 64, dtype=torch.float16).abs() for _ in range(2))
    check_product(gpu, a, b, WarpMma("float32", "kk", 16, (2, 2), "matrix"), mutant)


@mutants(rounded_twice="wrong")
def test_conversion(gpu, mutant):
    """Through float16, which moves only the values just beside a tie."""
    check_narrow(gpu, around_every_code("float8_e4m3fn", "float32"), "float8_e4m3fn", 4, mutant)
