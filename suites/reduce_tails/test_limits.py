"""Each way to limit a reduction is either refused or obeyed."""

from kernelgate.fixtures.reductions import reduced
from kernelgate.fixtures.refusals import allowing
from kernelgate.suites.reduce_tails.limits import COLS, ROWS, WAYS, limited
from kernelgate.suites.reduce_tails.operations import SPOILER
from kernelgate.testing import assert_exact, cases, inputs, same_kernel

pytestmark = same_kernel("way", "extent")

# A half divides evenly among the threads; one short of the tile does not.
STATIC = [("static", COLS // 2), ("static", COLS - 1)]
RUN_TIME = [("runtime", valid) for valid in (1, COLS // 2, COLS - 1, COLS)]


@cases("extent, valid", STATIC + RUN_TIME)
@cases("way", WAYS)
def test_only_valid_columns_count(gpu, way, extent, valid):
    with allowing(WAYS[way]):
        kernel = gpu.build(limited, way, valid if extent == "static" else None, gpu.target)
    x = inputs.small_integers(ROWS, COLS)
    x[:, valid:] = SPOILER["max"]
    maxima, sums = gpu.output(ROWS), gpu.output(ROWS)
    gpu.launch(kernel, gpu.input(x), maxima, sums, valid)
    assert_exact(maxima, reduced("max", x[:, :valid], 1), "maxima")
    assert_exact(sums, reduced("sum", x[:, :valid], 1), "sums")
