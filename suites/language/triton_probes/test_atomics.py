"""Each atomic happens once, also where several lanes hold the same element."""

import functools
import operator

import torch
import triton
import triton.language as tl
from torch import bfloat16, float16, float32, float64, int32, int64, uint32

from kernelgate.fixtures.triton_launching import launch
from kernelgate.suites.language.triton_probes.templates import kernel_of
from kernelgate.testing import assert_exact, cases, inputs, mutants

BLOCKS = 8
OPERATIONS = {
    "add": (operator.add, (int32, int64, float16, bfloat16, float32, float64)),
    "max": (torch.maximum, (int32, uint32, int64, float32, float64)),
    "min": (torch.minimum, (int32, uint32, int64, float32, float64)),
    "and": (operator.and_, (int32, int64)),
    "or": (operator.or_, (int32, int64)),
    "xor": (operator.xor, (int32, int64)),
}


@cases("count", [501, 496])
@cases("op, dtype", [(op, dtype) for op, (_, types) in OPERATIONS.items() for dtype in types])
def test_blocks_combine_under_a_mask(gpu, op, dtype, count):
    """Sums of small integers are exact in any order. A count of 496 allows vector atomics."""
    kernel = kernel_of(
        "x, y, count",
        "i = tl.arange(0, 512)",
        f"tl.atomic_{op}(y + i, tl.load(x + tl.program_id(0) * 512 + i), i < count)",
    )
    values = inputs.small_integers(1 + BLOCKS, 512, dtype=int64).to(dtype)
    y = gpu.inout(values[0, :count])
    launch(gpu, kernel, gpu.input(values[1:]), y, count, grid=(BLOCKS,))
    assert_exact(y, functools.reduce(OPERATIONS[op][0], values.long()[:, :count]))


@triton.jit
def scatter(x, index, y, SIZE: tl.constexpr, MUTANT: tl.constexpr):
    i = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    target, values = y + tl.load(index + i), tl.load(x + i)
    if MUTANT == "max_for_add":
        tl.atomic_max(target, values)
    else:
        tl.atomic_add(target, values, sem="relaxed")


def check_scatter(gpu, values, index, mutant=None):
    y, size = gpu.inout(torch.zeros(16, dtype=values.dtype)), len(values) // BLOCKS
    given = map(gpu.input, (values, index))
    launch(gpu, scatter, *given, y, grid=(BLOCKS,), SIZE=size, MUTANT=mutant)
    assert_exact(y, torch.zeros(16, dtype=float64).index_add(0, index, values.double()))


@cases("dtype", [int32, float16, float32])
@cases("size", [1, 8, 64])
def test_lanes_add_to_the_same_address(gpu, size, dtype):
    """Up to 64 elements are spread over 128 threads, so each is held more than once."""
    values = inputs.small_integers(BLOCKS * size, dtype=dtype)
    check_scatter(gpu, values, torch.randint(16, values.shape))


@mutants(max_for_add="wrong")
def test_no_addend_is_lost(gpu, mutant):
    values = inputs.small_integers(BLOCKS * 64, dtype=int32)
    check_scatter(gpu, values, torch.randint(16, values.shape), mutant)


@triton.jit
def take_tickets(counter, tickets, SIZE: tl.constexpr, SCALAR: tl.constexpr):
    i = tl.arange(0, SIZE)
    taken = tl.atomic_add(counter, SIZE) + i if SCALAR else tl.atomic_add(counter + 0 * i, 1)
    tl.store(tickets + tl.program_id(0) * SIZE + i, taken)


@cases("size", [4, 256])
@cases("form", ["scalar", "vector"])
def test_old_value_reaches_every_lane_that_needs_it(gpu, form, size):
    counter = gpu.inout(torch.zeros(1, dtype=int32))
    tickets = gpu.output(BLOCKS * size, dtype=int32, any_order=True)
    launch(gpu, take_tickets, counter, tickets, grid=(BLOCKS,), SIZE=size, SCALAR=form == "scalar")
    assert_exact(tickets, torch.arange(BLOCKS * size), "tickets", any_order=True)
    assert_exact(counter, torch.tensor([BLOCKS * size]), "counter")


@triton.jit
def exchange(y, expected, new, old, SIZE: tl.constexpr, COMPARE: tl.constexpr):
    i = tl.arange(0, SIZE)
    if COMPARE:
        before = tl.atomic_cas(y + i, tl.load(expected + i), tl.load(new + i))
    else:
        before = tl.atomic_xchg(y + i, tl.load(new + i))
    tl.store(old + i, before)


@cases("size", [128, 512])
@cases("op, dtype", [("cas", int32), ("cas", int64), ("xchg", int32), ("xchg", int64)])
def test_exchange_returns_the_old_value(gpu, op, dtype, size):
    first, expected, new = inputs.small_integers(3, size, dtype=dtype)
    y, old = gpu.inout(first), gpu.output(size, dtype=dtype)
    given = map(gpu.input, (expected, new))
    launch(gpu, exchange, y, *given, old, SIZE=size, COMPARE=op == "cas")
    assert_exact(y, torch.where(first == expected, new, first) if op == "cas" else new, "y")
    assert_exact(old, first, "old")
