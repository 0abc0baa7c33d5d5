"""The valid extent reaches the generated AscendC. Nothing here is built or run."""

import re

from kernelgate.fixtures.refusals import allowing
from kernelgate.suites.reduce_tails.ascend import ascend_source
from kernelgate.suites.reduce_tails.limits import WAYS
from kernelgate.suites.reduce_tails.refusals import NO_SLICES
from kernelgate.testing import cases, for_arch, lowered

pytestmark = for_arch("ascend")

REFUSALS = WAYS | {"vector_slice": NO_SLICES}
KERNELS = [
    *((op, "mask") for op in ("max", "min", "absmax", "sum", "softmax")),
    *((op, way) for op in ("max", "sum") for way in REFUSALS if way != "mask"),
]


def source_of(gpu, op, way, static):
    with allowing(REFUSALS[way]):
        return gpu.build(ascend_source, op, way, static)


@cases("op, way", KERNELS)
def test_static_extent_reaches_the_source(gpu, op, way):
    """Two primes, which nothing else in a kernel of this tile size comes to."""
    for valid, other in ((37, 41), (41, 37)):
        numbers = set(re.findall(r"\b\d+\b", source_of(gpu, op, way, valid)))
        if str(valid) not in numbers or str(other) in numbers:
            raise AssertionError(f"the valid extent does not reach the source: {valid} columns")
    lowered("AscendC is generated, not built")


@cases("op, way", KERNELS)
def test_runtime_extent_reaches_the_source(gpu, op, way):
    """Being passed on as an argument is not enough: something must be compared with it."""
    if not re.search(r"[<>]=? \(*valid\b|\bvalid\)* [<>]", source_of(gpu, op, way, None)):
        raise AssertionError("the valid extent does not reach the source: nothing is held to it")
    lowered("AscendC is generated, not built")
