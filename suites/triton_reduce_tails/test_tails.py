"""The padding of a last tile reaches no result, and each element before it does."""

from torch import bfloat16, float16, float32
from triton import cdiv

from kernelgate.fixtures import reductions
from kernelgate.fixtures.pairwise import pairwise
from kernelgate.fixtures.production import assert_copies_close, assert_equal
from kernelgate.fixtures.triton_launching import launch
from kernelgate.suites.triton_reduce_tails import kernels
from kernelgate.testing import (
    around,
    assert_close,
    assert_exact,
    cases,
    inputs,
    mutants,
    same_kernel,
    timed,
)

LINES, STEP = kernels.LINES.value, kernels.STEP.value
#: A multiple of 16 has vector loads, so `STEP + 16` is a tail of whole vectors.
LENGTHS = (*around(STEP), STEP + 16, 3 * STEP + 1)
KERNELS = pairwise(("max", "min", "absmax", "sum"), (float16, bfloat16, float32), (0, 1))


def shape(length, axis):
    """Rows end in a tail of their own. Columns are a multiple of 16, to be loaded as vectors."""
    return (LINES + 1, length) if axis == 1 else (length, 2 * LINES)


def launch_lines(gpu, kernel, values, y, axis, **constants):
    lines, length = values.shape[1 - axis], values.shape[axis]
    x, grid = gpu.input(values, align=values.element_size()), (cdiv(lines, LINES),)
    launch(gpu, kernel, x, y, lines, length, grid=grid, AXIS=axis, **constants)


def reduce(gpu, op, values, axis, mutant=None):
    y = gpu.output(values.shape[1 - axis], align=4)
    launch_lines(gpu, kernels.reduce_lines, values, y, axis, OP=op, MUTANT=mutant)
    return y


def softmax(gpu, values, axis, mutant=None):
    y = gpu.output(*values.shape, align=4)
    launch_lines(gpu, kernels.softmax, values, y, axis, MUTANT=mutant)
    return y


def check_reduction(gpu, op, values, axis, mutant=None):
    assert_exact(reduce(gpu, op, values, axis, mutant), reductions.reduced(op, values, axis))


def check_softmax(gpu, values, axis, mutant=None):
    want = reductions.softmax(values, axis, cdiv(values.shape[axis], STEP))
    assert_close(softmax(gpu, values, axis, mutant), want)


@same_kernel("op", "dtype", "axis")
@cases("length", LENGTHS)
@cases("op, dtype, axis", KERNELS)
def test_padding_is_ignored(gpu, op, dtype, axis, length):
    check_reduction(gpu, op, reductions.telling(op, *shape(length, axis), dtype=dtype), axis)


@same_kernel("op", "dtype", "axis")
@cases("op, dtype, axis", KERNELS)
def test_every_position_counts(gpu, op, dtype, axis):
    check_reduction(gpu, op, reductions.spiked(op, 2 * STEP + 1, dtype), axis)


SCORES = {"negative": lambda *a, **k: 8 * inputs.negative(*a, **k), "peaked": inputs.peaked}


@same_kernel("dtype", "axis")
@cases("scores", SCORES)
@cases("length", LENGTHS)
@cases("dtype, axis", [(float32, 1), (bfloat16, 1), (float16, 0)])
def test_softmax(gpu, dtype, axis, length, scores):
    check_softmax(gpu, SCORES[scores](*shape(length, axis), dtype=dtype), axis)


@same_kernel("op", "rows")
@cases("keys", LENGTHS)
@cases("op, rows", [("max", 16), ("max", 64), ("min", 128), ("sum", 64)])
def test_scores_of_padding_keys_are_ignored(gpu, op, rows, keys):
    """The tile is in a product's layout. Every score is on the side of 0 that padding would win."""
    q, k = (inputs.small_integers(size, 32, dtype=float16).abs() for size in (rows, keys))
    q, y = -q if op == "max" else q, gpu.output(rows)
    given = map(gpu.input, (q, k))
    launch(gpu, kernels.reduce_scores, *given, y, keys, ROWS=rows, OP=op)
    assert_exact(y, reductions.reduced(op, q.double() @ k.double().T, 1))


@mutants(zero_padding="wrong", tail_dropped="wrong")
def test_maximum_is_guarded(gpu, mutant):
    check_reduction(gpu, "max", reductions.spiked("max", STEP + 1, float32), 1, mutant)


@mutants(zero_padding="wrong", missing_rescale="wrong")
def test_softmax_is_guarded(gpu, mutant):
    check_softmax(gpu, SCORES["negative"](*shape(3 * STEP + 1, 1)), 1, mutant)


def repeated(gpu, draw):
    """A few long rows, and a large matrix that repeats them. One small reference checks it all."""
    rows = draw(LINES, 64 * STEP + 16, dtype=bfloat16)
    return (rows.cuda(), rows.cuda().repeat(512, 1)) if gpu.target.runs else (rows, rows)


@timed("row max")
def test_maximum_at_production_size(gpu):
    _, values = repeated(gpu, inputs.negative)
    assert_equal(reduce(gpu, "max", values, 1), values.amax(1).float(), "y")


@timed("softmax")
def test_softmax_at_production_size(gpu):
    rows, values = repeated(gpu, inputs.peaked)
    y = softmax(gpu, values, 1)
    assert_copies_close(y, reductions.softmax(rows, 1, cdiv(rows.shape[1], STEP)), "y")
