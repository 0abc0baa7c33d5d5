"""A reduction takes every element once, whatever its operator, type, layout and options."""

from kernelgate.fixtures.pairwise import pairwise
from kernelgate.suites.language.tilelang_probes import warps
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.probe import packed, probe, sweep
from kernelgate.suites.language.tilelang_probes.reductions import (
    nan_reduction,
    reducer,
    tile_reduction,
)
from kernelgate.suites.language.tilelang_probes.scans import scan
from kernelgate.testing import deadline, mutants, same_kernel

pytestmark = deadline("launch", 8)

# Shape, reduced axis and threads.
LAYOUTS = [
    ((2, 256), 1, 256),  # A row spans several warps.
    ((32, 32), 1, 64),  # A warp holds several rows.
    ((16, 64), 0, 128),  # The partners are strided.
    ((1, 384), 1, 64),  # Each thread holds three vectors, an odd number.
    ((4, 8, 16), 1, 128),
    ((4, 8), 1, 128),  # Fewer elements than threads.
]
# bfloat16 stands for both 16-bit types, which are reduced in packed pairs.
TILES = [
    (*layout, *rest) for layout, *rest in pairwise(LAYOUTS, ["float32", "bfloat16"], [True, False])
]
OTHERS = [
    ((128,), 0, 128, "int32", "fragment", False),
    ((16, 64), 0, 128, "int32", "shared", True),
    ((2, 16), 1, 16, "int32", "fragment", True),  # Under a warp.
    ((3, 32), 1, 96, "float16", "fragment", False),
    ((1, 512), 1, 512, "float32", "fragment", True),
    ((4, 64), 1, 64, "float16", "shared", False),
    ((4, 64), 1, 128, "float32", "shared_to_fragment", False),
    ((8, 32), 0, 64, "float64", "fragment_to_shared", False),
    ((4, 4, 32), 2, 128, "float16", "reshaped", True),
    ((2, 128), 1, 128, "int64", "fragment", True),
    ((2, 128), 1, 64, "uint32", "fragment", True),
    ((4, 64), 1, 64, "int8", "fragment", True),
    ((4, 64), 1, 64, "int16", "fragment", False),
]
# The threads that share a row, or the stride between them, are not a power of two.
UNEVEN = [((1, 96), 1, 96, "float32"), ((4, 24), 0, 96, "float32")]
BATCHED = [((8, 256), 1, 128, "float32", 4), ((16, 64), 0, 128, "int32", 2)]
SCANS = [
    ("cumsum", (100,), 0, 128, "float32", "shared"),
    ("cumsum", (100,), 0, 96, "float32", "shared"),
    ("cumsum", (4, 80), 1, 64, "int32", "copied"),
    ("cumsum", (48, 8), 0, 128, "float32", "shared"),
    ("cumsum", (8, 64), 0, 32, "float16", "fragment"),
    ("cumsum", (4, 64), 1, 256, "int64", "fragment"),
    ("cumsum", (8, 64), 1, 128, "float32", "rows"),
    ("cumsum", (8, 64), 1, 128, "float32", "cols"),
    ("cummax", (4, 80), 1, 64, "float32", "shared"),
    ("cummax", (48, 8), 0, 128, "int32", "copied"),
]


@same_kernel("pack")
@packed(
    sweep(tile_reduction, "shape, dim, threads, dtype, clear", TILES)
    + sweep(tile_reduction, "shape, dim, threads, dtype, spaces, clear", OTHERS),
    size=9,  # Some releases take seconds to lower each.
)
def test_every_position_counts(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(
    sweep(tile_reduction, "shape, dim, threads, dtype", UNEVEN)
    + sweep(reducer, "shape, threads", [((1, 48), 128), ((4, 96), 96)])
)
def test_uneven_threads_are_right_or_refused(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(
    sweep(tile_reduction, "shape, dim, threads, dtype, batch", BATCHED)
    + sweep(nan_reduction, "dtype, clear", [("float16", False), ("bfloat16", True)])
    + sweep(reducer, "shape, threads", [((8, 64), 128), ((32, 8), 32)])
    + [probe(reducer, shape=(8, 64), threads=128, batch=4)]
)
def test_option_is_obeyed(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(
    sweep(warps.warp_reduction, "dtype", ["float32", "float16", "int32", "uint32", "int64"])
    + sweep(warps.thread_allreduce, "dtype, threads", [("float32", 64), ("int16", 8)])
    + sweep(warps.lane_exchange, "dtype", ["float32", "int64"])
)
def test_every_lane_counts(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(sweep(warps.any_and_all, "layout", ["plain", "swizzled"]))
def test_one_value_decides_a_row(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(sweep(scan, "op, shape, dim, threads, dtype, space", SCANS))
def test_scan_gives_every_prefix(gpu, probe, pack):
    check(gpu, probe, pack)


@mutants(last_element_dropped="wrong", max_starts_at_zero="wrong")
def test_rows_are_reduced_whole(gpu, mutant):
    rows = probe(tile_reduction, shape=(4, 128), dim=1, threads=128, dtype="float32")
    check(gpu, rows, mutant=mutant)
