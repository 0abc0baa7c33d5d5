"""Conversions give the right bits at every vector width. Width 0 is a lone number."""

import torch

from kernelgate.fixtures.pairwise import pairwise
from kernelgate.fixtures.refusals import allowing
from kernelgate.suites.language.cute_probes.conversions import (
    SCALAR,
    around_every_code,
    check_conversions,
    check_int4,
    check_narrow,
    every_code,
)
from kernelgate.suites.language.cute_probes.refusals import NO_NARROW_WIDTH
from kernelgate.suites.language.cute_probes.values import FLOATS, INTEGERS, dtype_of, limits
from kernelgate.testing import cases

# Seven is converted as a four, a pair and a single.
WIDTHS = (SCALAR, 7)
NARROW = pairwise(
    ("float8_e4m3fn", "float8_e5m2"), ("float32", "float16", "bfloat16"), (SCALAR, 2, 3, 4, 8)
)
ALONE = [("int32", "uint64", SCALAR), ("uint8", "bfloat16", 7)]


def is_swept(source, target, width):
    if source in INTEGERS and target in INTEGERS:
        is_wider = dtype_of(target).itemsize > dtype_of(source).itemsize
        return not (is_wider and limits(source)[0] < 0 == limits(target)[0])
    return (source, target, width) not in ALONE


@cases("width", WIDTHS)
@cases("source", INTEGERS + FLOATS)
def test_to_every_type(gpu, source, width):
    targets = (t for t in INTEGERS + FLOATS if t != source and is_swept(source, t, width))
    check_conversions(gpu, source, tuple(targets), width)


@cases("source, target, width", ALONE)
def test_to_one_type(gpu, source, target, width):
    check_conversions(gpu, source, (target,), width)


@cases("narrow, wide, width", NARROW)
def test_fp8_rounds_to_nearest_even(gpu, narrow, wide, width):
    with allowing(NO_NARROW_WIDTH):
        check_narrow(gpu, around_every_code(narrow, wide), narrow, width)


@cases("narrow, wide, width", NARROW)
def test_every_fp8_code_widens(gpu, narrow, wide, width):
    with allowing(NO_NARROW_WIDTH):
        check_narrow(gpu, every_code(narrow), wide, width)


@cases("narrow", ["float8_e4m3fn", "float8_e5m2"])
def test_fp8_saturates(gpu, narrow):
    values = torch.tensor([449, 465, 1e3, 57345, 61441, 1e30, torch.inf, torch.nan])
    check_narrow(gpu, torch.cat([values, -values]), narrow, 4)


@cases("source, target", [("float16", "bfloat16"), ("bfloat16", "float16")])
def test_every_half_code_converts(gpu, source, target):
    check_narrow(gpu, every_code(source), target, 8)


@cases("width", [2, 8, 14])
@cases("target", ["bfloat16", "int8"])
def test_every_int4_code_widens(gpu, target, width):
    check_int4(gpu, target, width)
