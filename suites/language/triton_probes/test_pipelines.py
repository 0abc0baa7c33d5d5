"""Tiles pass through a ring of stages once and in order, for trip counts around the ring's size."""

import torch
import triton
import triton.language as tl

from kernelgate.fixtures.triton_launching import launch
from kernelgate.testing import assert_exact, cases, inputs, same_kernel

MOST = 6  # The tiles in each operand.


@triton.jit(do_not_specialize=["trips"])
def accumulate(a, b, order, y, trips, SIZE: tl.constexpr, FORM: tl.constexpr):
    at = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    total = tl.zeros((SIZE, SIZE), tl.float32)
    left, right = a + at, b + at
    for trip in range(trips):
        if FORM == "indirect":
            left = a + tl.load(order + trip) * (SIZE * SIZE) + at
        tile = tl.load(left, at % SIZE < 16 * trip, 1.0) if FORM == "masked" else tl.load(left)
        if FORM == "from_registers":
            tile = -tile
        if FORM == "rescaled":
            total *= 2
        if FORM != "conditional" or trip % 2 == 0:
            total = tl.dot(tile, tl.load(right), total)
        left += SIZE * SIZE
        right += SIZE * SIZE
    tl.store(y + at, total)


def accumulated(form, a, b, order):
    total = torch.zeros(a.shape[1:], dtype=torch.float64)
    for trip, right in enumerate(b.double()):
        tile = a[order[trip] if form == "indirect" else trip].double()
        if form == "masked":
            tile[:, 16 * trip :] = 1
        total *= 2 if form == "rescaled" else 1
        if form != "conditional" or trip % 2 == 0:
            total += (-tile if form == "from_registers" else tile) @ right
    return total


RINGS = [("plain", size, stages) for size in (32, 64) for stages in (1, 2, 3, 4)]
FORMS = ("indirect", "masked", "from_registers", "rescaled", "conditional")
RINGS += [(form, size, stages) for form in FORMS for size, stages in ((32, 4), (64, 3))]


@same_kernel("form", "size", "stages")
@cases(
    "form, size, stages, trips",
    [(*ring, trips) for ring in RINGS for trips in sorted({0, 1, ring[2] - 1, ring[2], MOST})],
)
def test_products_are_accumulated(gpu, form, size, stages, trips):
    """The right operand ends with its last trip, so a prefetch beyond it faults."""
    a = inputs.small_integers(MOST, size, size, dtype=torch.float16)
    b = inputs.small_integers(max(trips, 1), size, size, dtype=torch.float16)
    order, y = torch.randperm(MOST, dtype=torch.int32)[: len(b)], gpu.output(size, size)
    given = map(gpu.input, (a, b, order))
    launch(gpu, accumulate, *given, y, trips, SIZE=size, FORM=form, num_stages=stages)
    assert_exact(y, accumulated(form, a, b[:trips], order))


@triton.jit(do_not_specialize=["rows"])
def running_total(x, y, rows, STAGES: tl.constexpr):
    lane = tl.arange(0, 512)
    total, before = tl.zeros((512,), tl.float32), tl.zeros((512,), x.dtype.element_ty)
    for row in tl.range(rows, num_stages=STAGES):
        now = tl.load(x + row * 512 + lane)
        total += now * before
        tl.store(y + row * 512 + lane, total)
        before = now


@same_kernel("dtype", "stages")
@cases("rows", [1, 3, 9])
@cases("dtype, stages", [(torch.int8, 3), (torch.float16, 2), (torch.float32, 4)])
def test_loaded_row_is_carried_to_the_next_trip(gpu, dtype, stages, rows):
    values, y = inputs.small_integers(rows, 512, dtype=dtype), gpu.output(rows, 512)
    launch(gpu, running_total, gpu.input(values), y, rows, STAGES=stages)
    before = torch.cat([torch.zeros(1, 512), values[:-1].float()])
    assert_exact(y, (values * before).cumsum(0))


@triton.jit(do_not_specialize=["tiles", "depth"])
def persistent(a, b, y, tiles, depth, FLATTEN: tl.constexpr):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=FLATTEN):
        total = tl.zeros((64, 64), tl.float32)
        for step in range(depth):
            left = tl.load(a + (tile * 4 + step) * 4096 + at)
            total = tl.dot(left, tl.load(b + step * 4096 + at), total)
        tl.store(y + tile * 4096 + at, total)


@same_kernel("flatten")
@cases("tiles, depth", [(1, 4), (7, 0), (7, 1), (7, 4)])
@cases("flatten", [False, True])
def test_each_tile_of_a_persistent_block_starts_from_zero(gpu, flatten, tiles, depth):
    a = inputs.small_integers(tiles, 4, 64, 64, dtype=torch.bfloat16)
    b, y = inputs.small_integers(4, 64, 64, dtype=torch.bfloat16), gpu.output(tiles, 64, 64)
    launch(gpu, persistent, gpu.input(a), gpu.input(b), y, tiles, depth, grid=(3,), FLATTEN=flatten)
    assert_exact(y, (a.double() @ b.double())[:, :depth].sum(1))


@triton.jit
def add_product(a, b, total, DEPTH: tl.constexpr, TRANSPOSED: tl.constexpr):
    i, j, k = tl.arange(0, 64)[:, None], tl.arange(0, 32)[None, :], tl.arange(0, DEPTH)
    left = a + k[None, :] * 65 + i if TRANSPOSED else a + i * 64 + k[None, :]
    return tl.dot(tl.load(left), tl.load(b + j * 64 + k[:, None]), total)


@triton.jit(do_not_specialize=["trips"])
def three_loops(a, b, y, trips):
    total = tl.zeros((64, 32), tl.float32)
    for n in range(trips):
        total = add_product(a + n * 4096, b + n * 4096, total, 64, False)
        total = add_product(a + (n + 1) * 4096, b + (n + 1) * 4096, total, 32, True)
    for n in range(3):
        total = add_product(a + n * 4096, b + n * 4096, total, 32, True)
    for n in range((trips & 3) + 2):
        total = add_product(a + n * 4096, b + n * 4096, total, 64, True)
    tl.store(y + tl.arange(0, 64)[:, None] * 32 + tl.arange(0, 32)[None, :], total)


@cases("trips", [0, 1])
def test_products_after_a_loop_that_may_be_skipped(gpu, trips):
    """The loops share shared memory, so the assembler derives one's descriptors from another's."""
    (a, b), y = inputs.small_integers(2, 4 * 4096, dtype=torch.float16), gpu.output(64, 32)
    launch(gpu, three_loops, gpu.input(a), gpu.input(b), y, trips, num_stages=1)

    def product(n, depth, strides=(1, 65)):
        left, right = (each[n * 4096 :].double() for each in (a, b))
        return left.as_strided((64, depth), strides) @ right.as_strided((depth, 32), (1, 64))

    terms = [product(n, 64, (64, 1)) + product(n + 1, 32) for n in range(trips)]
    terms += [product(n, 32) for n in range(3)] + [product(n, 64) for n in range(trips + 2)]
    assert_exact(y, sum(terms))
