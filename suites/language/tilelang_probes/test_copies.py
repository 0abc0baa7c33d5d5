"""Copies and loops cover their tiles exactly, and grids cover their domains."""

from kernelgate.suites.language.tilelang_probes import copies, grids, loops
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.probe import packed, probe, sweep
from kernelgate.testing import deadline, mutants, same_kernel

pytestmark = deadline("launch", 8)

TILED = [
    ("direct", "float16", (8, 32), 1, "odd"),
    ("direct", "int8", (16, 64), 64, "aligned"),
    ("shared", "float16", (32, 64), 128, "aligned"),
    ("shared", "int8", (8, 48), 24, "odd"),
    ("shared", "float64", (5, 16), 96, "none"),
    ("shared", "float32", (384, 8), 1024, "aligned"),  # Over TMA's 256 rows to a box.
    ("fragment", "bfloat16", (16, 32), 16, "odd"),
    ("fragment", "int64", (6, 32), 48, "aligned"),
    ("shared_fragment", "float32", (16, 32), 256, "odd"),
    ("shared_shared", "uint8", (16, 128), 32, "none"),
    ("fragment_shared", "float16", (32, 32), 128, "aligned"),
    ("fragment_fragment", "int16", (4, 8), 128, "none"),
]
# The start or the length is no multiple of 16 bytes, except in the first.
SPANS = [("float32", 4, 64), ("float32", 0, 63), ("float16", 3, 64), ("int8", 16, 7)]
WAYS = "shifted padded runtime_start runtime_extent stepped swizzled async narrow converted"
REGIONS = [
    ("shared", (3, 5), (8, 16)),
    ("shared", (3, 5), (8, 17)),
    ("fragment", (8, 0), (8, 64)),
    ("fragment", (3, 0), (8, 64)),
    ("fragment", (0, 0), (32, 32)),
    ("fragment", (0, 32), (32, 32)),
]
VIEWS = [
    ("shared", "int8", 32),
    ("swizzled", "int16", 128),
    ("swizzled", "int32", 32),
    ("fragment", "int32", 32),
]
FILLS = ["int8", "uint8", "int16", "bfloat16", "int64", "float8_e4m3fn"]
GUARDS = [("if", "float32"), ("select", "float16"), ("nested", "float16"), ("else", "bfloat16")]
ARITHMETIC = [
    ("signed", "int32", 1),
    ("signed", "int64", 1),
    ("signed", "int32", 4),
    ("signed", "int16", 8),
    ("integer", "int8", 16),
    ("integer", "int16", 4),
    ("float", "float32", 4),
    ("float", "float16", 8),
    ("float", "bfloat16", 1),
    ("float", "bfloat16", 2),
    ("rounding", "float32", 2),
    ("rounding", "float16", 1),
]
# The last axis is, and is not, a multiple of the group; the blocks are few, and too many.
PERSISTENT = [
    ((4, 16), 5, 8),
    ((3, 5), 4, 2),
    ((2, 3), 7, 8),
    ((2, 3, 4), 5, 2),
    ((3, 2, 7), 6, 4),
]
RASTERS = [((5, 7, 2), 3, "row"), ((7, 5, 1), 4, "column"), ((2, 3, 1), 10, "row")]


@same_kernel("pack")
@packed(sweep(copies.tiled_copy, "route, dtype, tile, threads, edge", TILED))
def test_tiles_arrive_whole(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(
    sweep(copies.span_copy, "dtype, start, length", SPANS)
    + sweep(copies.window_copy, "way", WAYS.split())
    + sweep(copies.past_the_edge, "way, safe", [("copy", 0), ("copy", -99), ("loop", -99)])
    + sweep(copies.region_fill, "space, start, extent", REGIONS)
)
def test_region_is_kept_to(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(
    sweep(copies.fill, "dtype", FILLS)
    + sweep(copies.transpose, "shape, dtype", [((16, 40), "float16"), ((2, 8, 16), "float32")])
    + sweep(copies.view, "space, dtype, cols", VIEWS)
)
def test_elements_land_in_place(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(
    sweep(loops.indexed, "dtype, threads", [("float32", 128), ("float16", 64), ("int8", 32)])
    + sweep(loops.guarded, "form, dtype", GUARDS)
    + sweep(loops.update_in_place, "extents, threads", [((3, 5), 128), ((7, 36), 32)])
    + sweep(loops.fragment_in_part, "first", [100, 128])
)
def test_parallel_loop_means_its_body(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(sweep(loops.arithmetic, "group, dtype, width", ARITHMETIC))
def test_arithmetic_is_exact_in_every_lane(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(
    sweep(grids.persistent, "domain, blocks, group", PERSISTENT)
    + sweep(grids.rasterised, "grid, panel, order", RASTERS)
    + [probe(grids.thread_block, threads=(8, 3, 2))]
)
def test_each_tile_is_visited_once(gpu, probe, pack):
    check(gpu, probe, pack)


@mutants(tail_tile_skipped="wrong", corner_stale="wrong")
def test_ragged_matrix_is_copied(gpu, mutant):
    ragged = {"route": "fragment", "dtype": "float32", "tile": (32, 64), "threads": 128}
    check(gpu, probe(copies.tiled_copy, **ragged, edge="odd"), mutant=mutant)
