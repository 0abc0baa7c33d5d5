"""Reported bugs. The other modules sweep their kinds."""

import torch

from kernelgate.fixtures.refusals import allowing
from kernelgate.suites.language.cute_probes import regressions
from kernelgate.suites.language.cute_probes.refusals import NO_NARROW_WIDTH
from kernelgate.testing import assert_exact, deadline

pytestmark = deadline("launch", 8)


def check(gpu, body, leading, threads=1, blocks=1):
    """With x = 1, 2, 3, ... and n = 5. What follows the `leading` values must stay -1."""
    kernel = gpu.build(regressions.build, body, threads)
    want = torch.full((regressions.SIZE,), -1.0)
    out = gpu.inout(want)
    gpu.launch(kernel, gpu.input(torch.arange(1.0, len(want) + 1)), out, 5, blocks=blocks)
    want[: len(leading)] = torch.tensor(leading)
    assert_exact(out, want, "out")


def test_predicated_store(gpu):
    """https://github.com/NVIDIA/cutlass/issues/3241"""
    check(gpu, regressions.predicated_store, ([7] * 8 + [-1] * 8) * 2, blocks=2)


def test_bulk_copy_under_election(gpu):
    """https://github.com/NVIDIA/cutlass/issues/3391"""
    check(gpu, regressions.bulk_copy_under_election, range(1, 33), threads=32)


def test_narrow_fp8_convert(gpu):
    """https://github.com/NVIDIA/cutlass/issues/3382"""
    with allowing(NO_NARROW_WIDTH):
        check(gpu, regressions.narrow_fp8_convert, [0x38, 0x40])


def test_indexed_vector_spill(gpu):
    """The gate sees the spill: https://github.com/NVIDIA/cutlass/issues/3210"""
    check(gpu, regressions.indexed_vector_spill, [6])
