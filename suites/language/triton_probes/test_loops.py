"""Each kind of loop makes the trips that Python's `range` makes, and carries its state through."""

import torch
import triton
import triton.language as tl

from kernelgate.fixtures.triton_launching import launch
from kernelgate.testing import assert_exact, cases, inputs, mutants, same_kernel

OPTIONS = {
    "plain": {},
    "staged": {"STAGES": 3},
    "unrolled": {"UNROLL": 3},
    "staged_and_unrolled": {"STAGES": 2, "UNROLL": 2},
    "not_hoisted": {"KEEP": True},
    "flattened": {"FLATTEN": True},
    "flattened_and_staged": {"FLATTEN": True, "STAGES": 3},
}
#: For a positive step. A negative one gets each with its ends swapped.
RANGES = {"reversed": (6, 2), "empty": (3, 3), "one": (2, 3), "two": (0, 2), "negative": (-5, 6)}
#: The row of the values for index 0, and the number of rows.
MIDDLE, ROWS = tl.constexpr(8), 16


def settings(option, *names):
    defaults = {"STAGES": None, "UNROLL": None, "KEEP": False, "FLATTEN": False}
    return {name: (defaults | OPTIONS[option])[name] for name in names}


def folded(values, indices):
    """The order of the trips matters to the result, as well as their number."""
    total = torch.zeros(128, dtype=torch.int64)
    for index in indices:
        total = 2 * total + values[MIDDLE.value + index] + index
    return total


@triton.jit(do_not_specialize=["first", "last"])
def single(
    x,
    y,
    first,
    last,
    STEP: tl.constexpr,
    STAGES: tl.constexpr,
    UNROLL: tl.constexpr,
    KEEP: tl.constexpr,
    MUTANT: tl.constexpr,
):
    lane = tl.arange(0, 128)
    total = tl.zeros((128,), tl.int32)
    if MUTANT == "at_least_one_trip":
        last = tl.maximum(last, first + 1)
    for i in tl.range(
        first, last, STEP, num_stages=STAGES, loop_unroll_factor=UNROLL, disable_licm=KEEP
    ):
        total = 2 * total + tl.load(x + (MIDDLE + i) * 128 + lane) + i
    tl.store(y + lane, total)


def check_single(gpu, values, first, last, step=1, option="plain", mutant=None):
    y, options = gpu.output(128, dtype=torch.int32), settings(option, "STAGES", "UNROLL", "KEEP")
    launch(gpu, single, gpu.input(values), y, first, last, STEP=step, MUTANT=mutant, **options)
    assert_exact(y, folded(values, range(first, last, step)))


@same_kernel("option", "step")
@cases("ends", RANGES)
@cases("step", [1, 3, -2])
@cases("option", [name for name, each in OPTIONS.items() if "FLATTEN" not in each])
def test_trips(gpu, option, step, ends):
    first, last = RANGES[ends][:: 1 if step > 0 else -1]
    values = inputs.small_integers(ROWS, 128, dtype=torch.int32)
    check_single(gpu, values, first, last, step, option)


@mutants(at_least_one_trip="wrong")
def test_empty_loop_makes_no_trip(gpu, mutant):
    check_single(gpu, inputs.small_integers(ROWS, 128, dtype=torch.int32), 3, 3, mutant=mutant)


@triton.jit(do_not_specialize=["outer", "first", "last"])
def nested(
    x,
    y,
    outer,
    first,
    last,
    SLOPE: tl.constexpr,
    STAGES: tl.constexpr,
    UNROLL: tl.constexpr,
    FLATTEN: tl.constexpr,
):
    lane = tl.arange(0, 128)
    total = tl.zeros((128,), tl.int64)
    for row in tl.range(0, outer, num_stages=STAGES, loop_unroll_factor=UNROLL, flatten=FLATTEN):
        for i in range(first, last + SLOPE * row):
            total = 2 * total + tl.load(x + (MIDDLE + i) * 128 + lane) + i
    tl.store(y + lane, total)


@same_kernel("option", "slope")
@cases("outer, inner", [(0, "two"), (-2, "two"), *((3, name) for name in RANGES)])
@cases("slope", [0, -1])
@cases("option", ["plain", "unrolled", "flattened", "flattened_and_staged"])
def test_nested_trips(gpu, option, slope, outer, inner):
    """With a slope, the inner loop gets shorter by one in each trip of the outer."""
    values, (first, last) = inputs.small_integers(ROWS, 128, dtype=torch.int32), RANGES[inner]
    y, options = gpu.output(128, dtype=torch.int64), settings(option, "STAGES", "UNROLL", "FLATTEN")
    launch(gpu, nested, gpu.input(values), y, outer, first, last, SLOPE=slope, **options)
    trips = [i for row in range(outer) for i in range(first, last + slope * row)]
    assert_exact(y, folded(values, trips))


@triton.jit
def swap(n):
    a, b = n, n + 100
    for _ in range(n):
        a, b = b, a
    return 3 * a + b


@triton.jit
def rotate(n):
    a, b, c = n, n + 1, n * 2
    for i in range(n):
        a, b, c = b, c, a + i
    return a + 10 * b + 100 * c


@triton.jit
def previous_value(n):
    before, now = n - 1, n
    for i in range(n):
        before = now
        now += i
    return 100 * before + now


@triton.jit
def bound_is_read_once(n):
    total = n * 0
    for i in range(n):
        n -= 1
        total += i + n
    return total


@triton.jit
def step_at_run_time(n):
    total = n * 0
    for i in range(1, 20, n + 1):
        total = 2 * total + i
    return total


@triton.jit
def branch_in_loop(n):
    even, odd = n * 0, n * 0
    for i in range(n):
        if i % 2 == 0:
            even += i
        elif i % 3 == 0:
            even, odd = odd, even
        else:
            odd += even
    return 100 * even + odd


@triton.jit
def loop_in_branch(n):
    total = n
    if n % 2 == 1:
        for i in range(n, 0, -1):
            total += i * total % 5
    return total


@triton.jit
def collatz(n):
    steps = n * 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@triton.jit
def while_in_for(n):
    total = n * 0
    for i in range(n):
        rest = i
        while rest > 0 and total < 40:
            total += rest
            rest //= 2
    return total


@triton.jit
def early_return(n):
    if n < 3:
        return n - 10
    if n % 4 == 0 or n == 7:
        return n * n
    return n


@triton.jit
def carried_tuple(n):
    pair = (n, n + 1)
    for i in range(n):
        pair = (pair[1], pair[0] + i)
    return 100 * pair[0] + pair[1]


PROGRAMS = {
    each.fn.__name__: each
    for each in (
        *(swap, rotate, previous_value, bound_is_read_once, step_at_run_time, branch_in_loop),
        *(loop_in_branch, collatz, while_in_for, early_return, carried_tuple),
    )
}


@triton.jit
def call(y, PROGRAM: tl.constexpr):
    tl.store(y + tl.program_id(0), PROGRAM(tl.program_id(0)))


@cases("program", PROGRAMS)
def test_program_does_what_python_does(gpu, program):
    y = gpu.output(16, dtype=torch.int32)
    launch(gpu, call, y, grid=(16,), PROGRAM=PROGRAMS[program])
    assert_exact(y, torch.tensor([PROGRAMS[program].fn(n) for n in range(16)]))


@triton.jit
def add_rows(x, y, COUNT: tl.constexpr):
    lane = tl.arange(0, 128)
    total, row = tl.load(x + lane), 0
    while row < COUNT:
        total += tl.load(x + (row + 1) * 128 + lane)
        row += 1
    tl.store(y + lane, total)


@cases("count", [0, 2])
def test_while_with_a_constant_limit(gpu, count):
    """With a limit of 0, the compiler's analyses never visit the load in the body."""
    values, y = inputs.small_integers(1 + count, 128), gpu.output(128)
    launch(gpu, add_rows, gpu.input(values), y, COUNT=count)
    assert_exact(y, values.sum(0))


@triton.jit
def added_or_doubled(values, n):
    if n > 2:
        return values + n
    return values * 2


@triton.jit(do_not_specialize=["n"])
def call_helper(x, y, n, PLACE: tl.constexpr):
    values = tl.load(x + tl.arange(0, 128))
    if PLACE == "loop":
        for i in range(n):
            values = added_or_doubled(values, i)
    elif PLACE == "branch":
        if n > 1:
            values = added_or_doubled(values, n)
    else:
        values = added_or_doubled(values, n)
    tl.store(y + tl.arange(0, 128), values)


@cases("place", ["top", "branch", "loop"])
def test_helper_of_tensors_returns_early(gpu, place):
    values, y = inputs.small_integers(128, dtype=torch.int32), gpu.output(128, dtype=torch.int32)
    launch(gpu, call_helper, gpu.input(values), y, 4, PLACE=place)
    for n in range(4) if place == "loop" else [4]:
        values = added_or_doubled.fn(values, n)
    assert_exact(y, values)
