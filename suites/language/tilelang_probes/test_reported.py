"""Public bugs with known answers. Each is built alone, as it was reported."""

from kernelgate.suites.language.tilelang_probes import reported
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.probe import probe
from kernelgate.testing import cases, deadline

pytestmark = deadline("launch", 8)


def test_atomic_result_used_twice(gpu):
    check(gpu, probe(reported.atomic_result_used_twice))


def test_shared_memory_merge(gpu):
    check(gpu, probe(reported.shared_memory_merge, "merged"))


def test_sum_over_48_threads(gpu):
    check(gpu, probe(reported.sum_over_48_threads))


def test_persistent_grid(gpu):
    check(gpu, probe(reported.persistent_grid))


@cases("stages", [0, 2])
def test_pipelined_read_then_refill(gpu, stages):
    check(gpu, probe(reported.pipelined_read_then_refill, stages=stages))


def test_pipelined_single_trip(gpu):
    check(gpu, probe(reported.pipelined_single_trip))


def test_guarded_copy_stays_async(gpu):
    check(gpu, probe(reported.guarded_copy_stays_async, "unspecialised"))
