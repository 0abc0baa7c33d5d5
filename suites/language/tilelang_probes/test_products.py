"""A matrix product is exact for each tile, thread count, policy, transpose, space and type."""

from kernelgate.fixtures.pairwise import pairwise
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.probe import packed, probe, sweep
from kernelgate.suites.language.tilelang_probes.products import epilogue, product, sliced_product
from kernelgate.testing import deadline, mutants, same_kernel

pytestmark = deadline("launch", 8)

# Under 64 rows or 128 threads it is MMA. Then WGMMA, with one warpgroup and with two.
BLOCKS = [((32, 32, 32), 64), ((64, 96, 16), 128), ((128, 64, 64), 256), ((256, 32, 32), 256)]
GRID = [
    (*block, *rest)
    for block, *rest in pairwise(
        BLOCKS,
        ["Square", "FullRow", "FullCol"],
        ["nn", "nt", "tn", "tt"],
        ["ss", "rs", "sr", "rr"],
        [False, True],
    )
]
TYPES = [
    ((64, 64, 64), 128, "nt", "ss", "int8"),
    ((32, 32, 64), 64, "nn", "ss", "int8"),
    ((64, 64, 64), 128, "nt", "rs", "float8_e4m3fn"),
    ((32, 32, 32), 64, "nt", "ss", "float8_e5m2"),
    ((64, 32, 32), 128, "nt", "ss", "float32"),
    ((64, 32, 16), 128, "tn", "ss", "float32"),
    ((16, 16, 16), 32, "nt", "ss", "float64"),
    ((64, 256, 128), 128, "nn", "ss", "bfloat16"),
]
# Each has an extent that is no multiple of the instruction's, or of the warps' share.
AWKWARD = [
    ((64, 8, 32), 128),
    ((64, 24, 64), 128),
    ((64, 64, 24), 128),
    ((32, 32, 24), 64),
    ((48, 32, 32), 64),
    ((48, 48, 48), 96),
    ((16, 104, 16), 384),
]
EPILOGUES = [
    ("staged", 128, 256),
    ("staged", 32, 64),
    ("reduced", 64, 256),
    ("multiplied", 128, 128),
]


@same_kernel("pack")
@packed(
    sweep(product, "tile, threads, policy, order, spaces, clear", GRID)
    + sweep(product, "tile, threads, policy", [((256, 32, 32), 256, "FullRow")])
    + sweep(product, "tile, threads, order, spaces, dtype", TYPES)
)
def test_product_is_exact(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(sweep(product, "tile, threads", AWKWARD))
def test_awkward_tile_is_right_or_refused(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(sweep(sliced_product, "axis", "mnk") + sweep(epilogue, "then, rows, threads", EPILOGUES))
def test_product_fits_its_neighbours(gpu, probe, pack):
    check(gpu, probe, pack)


@mutants(one_term_dropped="wrong", clear_ignored="wrong")
def test_accumulator_holds_just_the_product(gpu, mutant):
    check(gpu, probe(product, tile=(64, 64, 64), threads=128, clear=True), mutant=mutant)
