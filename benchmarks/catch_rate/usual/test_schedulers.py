from kernelgate.fixtures.tile_grids import SMALL
from kernelgate.suites.schedulers.test_coverage import check_visits
from kernelgate.testing import mutants


@mutants(drop_first_flag="wrong")
def test_visits(gpu, mutant):
    """The suite's own grid is of whole tiles, and there are no values to draw."""
    check_visits(gpu, "single", "if", SMALL, mutant)
