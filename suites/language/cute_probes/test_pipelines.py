"""Every row arrives once and in order, and live buffers never overlap."""

from kernelgate.suites.language.cute_probes.pipelines import WIDTH, Ring, check_ring
from kernelgate.suites.language.cute_probes.shared_memory import check_buffers
from kernelgate.testing import cases, deadline, inputs

pytestmark = deadline("launch", 8)

RINGS = [
    *((load, "states", stages) for load in ("threads", "cp_async", "tma") for stages in (1, 3)),
    *(
        (load, "participants", stages)
        for load in ("threads", "cp_async", "tma")
        for stages in (2, 4)
    ),
    *(("threads", "named", stages) for stages in (1, 3)),
    *(("cp_async", "groups", stages) for stages in (2, 3, 4)),
    *(("tma", "prefetch", stages) for stages in (2, 4)),
]


@cases("load, order, stages", RINGS)
def test_rows_arrive_in_order(gpu, load, order, stages):
    """Each block meets every trip count, one of them first and the other last."""
    counts = [0, 1, stages - 1, stages, stages + 1, 0, 2 * stages + 1]
    trips = [count for pair in zip(counts, reversed(counts), strict=True) for count in pair]
    check_ring(gpu, inputs.small_integers(sum(trips), WIDTH), trips, Ring(load, order, stages))


@cases("way, last", [("tensors", 7), ("bytes", 130), ("struct", 7), ("tensors", 20000)])
def test_buffers_stay_apart(gpu, way, last):
    """The last is over the 48 KiB that a kernel gets without asking."""
    check_buffers(gpu, way, last)
