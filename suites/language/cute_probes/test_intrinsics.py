"""The functions of `cute.arch` that take a value of any type are right in each type."""

import itertools

import torch

from kernelgate.suites.language.cute_probes import intrinsics
from kernelgate.suites.language.cute_probes.intrinsics import THREADS
from kernelgate.suites.language.cute_probes.values import (
    FLOATS,
    INTEGERS,
    assert_identical,
    edges,
    tensor,
)
from kernelgate.testing import assert_exact, cases


def edge_values(dtype):
    return tensor(list(itertools.islice(itertools.cycle(edges(dtype)), THREADS)), dtype)


def check_rows_repeat_the_input(gpu, body, dtype):
    kernel = gpu.build(intrinsics.build, body, dtype)
    x = edge_values(dtype)
    out = gpu.output(3, THREADS, dtype=x.dtype)
    gpu.launch(kernel, gpu.input(x), out)
    assert_identical(out, x.expand(3, THREADS), "out")


@cases("dtype", INTEGERS + FLOATS)
def test_load(gpu, dtype):
    check_rows_repeat_the_input(gpu, intrinsics.loaded, dtype)


@cases("dtype", INTEGERS + FLOATS)
def test_store(gpu, dtype):
    check_rows_repeat_the_input(gpu, intrinsics.stored, dtype)


@cases("dtype", INTEGERS)
def test_population_count(gpu, dtype):
    kernel = gpu.build(intrinsics.build, intrinsics.ones_counted, dtype)
    x = edge_values(dtype)
    out = gpu.output(THREADS, dtype=x.dtype)
    gpu.launch(kernel, gpu.input(x), out)
    ones = [(value % 256**x.itemsize).bit_count() for value in x.tolist()]
    assert_exact(out, torch.tensor(ones, dtype=x.dtype), "out")
