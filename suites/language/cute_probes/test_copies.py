"""A copy moves the elements that it is told to, and no others."""

import itertools

import torch

from kernelgate.fixtures.pairwise import pairwise
from kernelgate.suites.language.cute_probes.bulk import check_bulk
from kernelgate.suites.language.cute_probes.copies import Copy, check_copy
from kernelgate.suites.language.cute_probes.persistent import check_visits
from kernelgate.suites.language.cute_probes.strides import (
    LAYOUTS,
    UNALIGNED_ROW,
    check_layouts,
    check_swizzle,
)
from kernelgate.suites.language.cute_probes.tma import TILE, Tma, check_tma
from kernelgate.suites.language.cute_probes.values import dtype_of
from kernelgate.testing import cases, deadline, same_kernel

pytestmark = deadline("launch", 8)


def is_a_copy(route, dtype, bits, *_):
    return bits >= 8 * dtype_of(dtype).itemsize and (route != "async" or bits >= 32)


SPACES = ("global", "shared", "registers")
COPIES = pairwise(
    [*map(">".join, itertools.product(SPACES, repeat=2)), "async"],
    ("int8", "bfloat16", "float32"),
    (16, 32, 128),
    (1, 2),
    (8, 48, 128),
    ("dynamic", "static", "none"),
    where=is_a_copy,
)
COARSE = [
    ("registers>global", "float32", 128, 2),
    ("global>registers", "float32", 128, 2),
    ("registers>shared", "float32", 128, 4),
    ("shared>registers", "bfloat16", 128, 2),
    ("registers>global", "bfloat16", 32, 4),
]
WAYS = ("autovec_copy", "basic_copy", "load_store", "atom")
SWIZZLES = [
    ("float16", 3, "layout", "tiled"),
    ("bfloat16", 2, "pointer", "tiled"),
    ("float32", 1, "layout", "autovec_copy"),
    ("int8", 3, "pointer", "autovec_copy"),
    ("float32", 3, "pointer", "load_store"),
    ("bfloat16", 3, "layout", "basic_copy"),
]
BULKS = [
    ("load", "elect_one", 4, 2),
    ("load", "lane", 1028, 1),
    ("store", "elect_one", 1028, 1),
    ("store", "lane", 4, 2),
]
TMAS = [
    ("float16", "SW128", "copy", 1),
    ("bfloat16", "SW64", "add", 2),
    ("float32", "SW32", "add", 1),
    ("float32", "SW128", "copy", 2),
    ("int8", "INTER", "copy", 1),
]


@cases("route, dtype, bits, run, threads, limit", COPIES)
def test_tiled_copy(gpu, route, dtype, bits, run, threads, limit):
    """Three waves, of which the last is partial and ends in a tile of three rows."""
    copy, type_bits = Copy(route, bits, run, threads, limit), 8 * dtype_of(dtype).itemsize
    (rows, cols), elements = copy.tile(type_bits), copy.elements(type_bits)
    values = torch.randint(1, 100, (4 * rows + 3, cols)).to(dtype_of(dtype))
    widths = {
        "none": [cols],
        "static": [cols - 3 * elements],
        "dynamic": [0, elements, cols - elements],
    }
    for width in widths[limit]:
        check_copy(gpu, values, copy, width)


@cases("route, dtype, bits, run", COARSE)
def test_one_predicate_for_several_instructions(gpu, route, dtype, bits, run):
    """https://github.com/NVIDIA/cutlass/issues/3241"""
    copy, type_bits = Copy(route, bits, run, 32, "dynamic", True), 8 * dtype_of(dtype).itemsize
    rows, cols = copy.tile(type_bits)
    values = torch.randint(1, 100, (2 * rows + 3, cols)).to(dtype_of(dtype))
    check_copy(gpu, values, copy, cols - run * copy.elements(type_bits))


@cases("way", WAYS)
@cases("dtype", ["int8", "float16", "float32"])
def test_layouts_that_limit_the_width(gpu, dtype, way):
    alone = "odd_pitch" if way == "load_store" else None
    check_layouts(gpu, dtype, way, tuple(name for name in LAYOUTS if name != alone))


@cases("side", UNALIGNED_ROW)
def test_unaligned_row_is_not_moved_as_a_vector(gpu, side):
    check_layouts(gpu, "float32", "load_store", (side,))


@cases("dtype", ["int8", "float16"])
def test_load_and_store_at_an_odd_pitch(gpu, dtype):
    check_layouts(gpu, dtype, "load_store", ("odd_pitch",))


@cases("dtype, bits, carrier, way", SWIZZLES)
def test_swizzle(gpu, dtype, bits, carrier, way):
    check_swizzle(gpu, dtype, bits, carrier, way)


@cases("direction, guard, size, warps", BULKS)
def test_bulk_copy(gpu, direction, guard, size, warps):
    check_bulk(gpu, direction, guard, size, warps)


@same_kernel("dtype", "swizzle")
@cases("rows, cols", [(1, 16), (2 * TILE[0] + 1, TILE[1] + 16)])
@cases("dtype, swizzle, store, cluster", TMAS)
def test_tensor_copy(gpu, dtype, swizzle, store, cluster, rows, cols):
    values = torch.randint(1, 100, (rows, cols)).to(dtype_of(dtype))
    check_tma(gpu, values, Tma(swizzle, store, cluster))


@cases("m, n, swizzle, along_m", pairwise((1, 2), (1, 2), (1, 4), (True, False)))
def test_persistent_scheduler_visits_each_tile_once(gpu, m, n, swizzle, along_m):
    """A lone tile, surplus clusters, exact waves, and sizes that nothing divides."""
    check_visits(gpu, (m, n), swizzle, along_m, [(1, 1, 1, 3), (8, 8, 1, 4), (5, 9, 3, 7)])
