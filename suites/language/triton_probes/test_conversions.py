"""Casts between every two types, their rounding, and the promotion of mixed operands."""

import itertools
import math

import torch
from torch import bfloat16, float16, float32, float64, int8, int32, int64, uint8, uint32

from kernelgate.suites.language.triton_probes.templates import elementwise
from kernelgate.suites.language.triton_probes.values import (
    FLOAT8,
    FLOATS,
    INTEGERS,
    fits,
    float_edges,
    integer_edges,
    wrapped,
)
from kernelgate.testing import assert_exact, cases, inputs

#: FP8 converts to and from these.
WIDER = (float16, bfloat16, float32)


def cast(gpu, values, dtype):
    return elementwise(gpu, "a.to(result)", values, dtype=dtype)


@cases("source, target", itertools.permutations((torch.bool, *INTEGERS, *FLOATS), 2))
def test_cast(gpu, source, target):
    """An integer wraps. A float is truncated, and must then fit."""
    edges = [False, True]
    if source is not torch.bool:
        edges = float_edges(source) if source in FLOATS else integer_edges(source)
    if target in INTEGERS:
        if source in FLOATS:
            edges = [each for each in edges if math.isfinite(each) and fits(int(each), target)]
        want = torch.tensor([wrapped(int(each), target) for each in edges], dtype=target)
    else:
        want = torch.tensor([float(each) for each in edges], dtype=float64).to(target)
    assert_exact(cast(gpu, torch.tensor(edges, dtype=source), target), want, signed_zero=True)


def finite_values(dtype):
    """Every finite value of a type of 8 or 16 bits, subnormals among them, in order."""
    bits = torch.arange(256**dtype.itemsize).to(torch.int16 if dtype.itemsize == 2 else int8)
    values = bits.view(dtype).double()
    return values[values.isfinite()].sort().values


@cases("source, target", [*itertools.product(FLOAT8, WIDER), *((t, float32) for t in WIDER[:2])])
def test_every_finite_value_widens_exactly(gpu, source, target):
    values = finite_values(source)
    assert_exact(cast(gpu, values.to(source), target), values, signed_zero=True)


@cases("source, target", [*itertools.product(WIDER, FLOAT8), *((float32, t) for t in WIDER[:2])])
def test_narrowing_rounds_ties_to_even(gpu, source, target):
    """Every tie between two values of the target, and the source's values on each side of it."""
    kept = finite_values(target).unique()
    ties = ((kept[1:] + kept[:-1]) / 2).to(source)
    values = torch.cat([ties, ties.nextafter(2 * ties), ties.nextafter(0 * ties)])
    assert_exact(cast(gpu, values, target), values.float().to(target))


@cases("source, target", itertools.product(WIDER, FLOAT8))
def test_float8_saturates(gpu, source, target):
    most = torch.finfo(target).max
    values = torch.tensor([most, 1.125 * most, torch.finfo(source).max], dtype=source)
    values = torch.cat([values, -values])
    assert_exact(cast(gpu, values, target), values.double().sign() * most)


@cases("source, target", itertools.product((float64, int32, int64), (float16, bfloat16)))
def test_narrowing_rounds_once(gpu, source, target):
    """Each value is just above a tie, where it would land if it were first rounded to float32."""
    base = 2.0**30 if target is bfloat16 else 2.0**15
    step, above = base * torch.finfo(target).eps, 2.0**-20 if source is float64 else 1
    below = base + 2 * step * torch.arange(8, dtype=float64)
    assert_exact(cast(gpu, (below + step / 2 + above).to(source), target), below + step)


@cases("target", [float16, bfloat16])
def test_narrowing_towards_zero(gpu, target):
    values = inputs.normal(512)
    nearest = values.to(target)
    want = torch.where(nearest.abs() > values.abs(), nearest.nextafter(0 * nearest), nearest)
    assert_exact(elementwise(gpu, "a.to(result, 'rtz')", values, dtype=target), want)


@cases(
    "source, target",
    [(float16, torch.int16), (bfloat16, float16), (float32, uint32), (float64, int64)],
)
def test_bitcast_keeps_the_bits(gpu, source, target):
    values = inputs.normal(512, dtype=source)
    got = elementwise(gpu, "a.to(result, bitcast=True)", values, dtype=target)
    assert_exact(got, values.view(target))


#: Two operands, and their sum in the type that Triton's rules of promotion give it.
PROMOTIONS = {
    (int8, int32): (-1, 300, 299),
    (int8, uint8): (-1, 0, 255),
    (uint8, torch.int16): (255, -256, -1),
    (int32, uint32): (-1, 0, 2**32 - 1),
    (uint32, int64): (2**32 - 1, 1, 2**32),
    (torch.bool, int8): (True, -3, -2),
    (int32, float16): (2049, 0.0, 2048),
    (int64, float32): (2**24 + 1, 0.0, 2**24),
    (float16, float32): (1.0, 2.0**-20, 1 + 2.0**-20),
    (bfloat16, float16): (1.0, 2.0**-10, 1 + 2.0**-10),
    (float32, float64): (1.0, 2.0**-40, 1 + 2.0**-40),
}


@cases("left, right", PROMOTIONS)
def test_mixed_operands_are_promoted(gpu, left, right):
    a, b, want = PROMOTIONS[left, right]
    a, b = torch.tensor([a], dtype=left), torch.tensor([b], dtype=right)
    got = elementwise(gpu, "a + b", a, b, dtype=float64)
    assert_exact(got, torch.tensor([want], dtype=float64))
