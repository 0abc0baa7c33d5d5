from kernelgate.fixtures.tile_grids import SMALL
from kernelgate.suites.schedulers.test_coverage import check_visits
from kernelgate.testing import mutants


@mutants(drop_first_flag="wrong")
def test_visits(gpu, mutant):
    """The suite's own grid is of whole tiles, and there are no values to draw."""
    check_visits(gpu, "single", "if", SMALL, mutant)


@mutants(partial_tile_dropped="wrong", empty_sequence_gets_a_tile="wrong")
def test_lengths(gpu, mutant):
    check_visits(gpu, "varlen", "while", SMALL, mutant)


@mutants(one_tile_too_many="wrong", batch_and_head_exchanged="wrong", stride_of_a_full_wave="wrong")
def test_waves(gpu, mutant):
    check_visits(gpu, "persistent", "while", SMALL, mutant)
