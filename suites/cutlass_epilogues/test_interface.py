"""Spellings that some headers take and others do not. What builds must also run."""

import torch

from kernelgate.fixtures.refusals import allowing
from kernelgate.fixtures.scaled_gemm import exact_result, integer_operands
from kernelgate.suites.cutlass_epilogues import building, rowwise
from kernelgate.suites.cutlass_epilogues.variants import SWAPPED
from kernelgate.testing import assert_exact, cases

pytestmark = building.ON_HOPPER


def check(gpu, library):
    operands = integer_operands(512, 256, 256, SWAPPED.dtype, SWAPPED.bias)
    assert_exact(rowwise.run(gpu, library, operands), exact_result(operands), "D")


@cases("stages", [0, 2])
def test_row_broadcast_stages(gpu, stages):
    check(gpu, gpu.build(rowwise.build, SWAPPED, stages=stages))


def test_broadcast_with_stride_after_element(gpu):
    check(gpu, gpu.build(rowwise.build, SWAPPED, compute_type=False))


def test_broadcast_with_compute_type(gpu):
    with allowing({"type name is not allowed": "a broadcast takes no compute type"}):
        library = gpu.build(rowwise.build, SWAPPED, compute_type=True)
    check(gpu, library)


def test_headers_without_the_bridge(gpu):
    """As a user gets them with this toolkit."""
    check(gpu, gpu.build(rowwise.build, SWAPPED, bridged=False))


def limits(namespace):
    return building.build("platform.cu", {"PLATFORM": namespace})


@cases("spelling", ["global", "cutlass"])
def test_platform_namespace(gpu, spelling):
    library = gpu.build(limits, "platform" if spelling == "global" else "cutlass::platform")
    value = gpu.output(1, dtype=torch.bfloat16)
    gpu.launch(library.function("largest"), value)
    assert_exact(value, torch.tensor([torch.finfo(torch.bfloat16).max]))
