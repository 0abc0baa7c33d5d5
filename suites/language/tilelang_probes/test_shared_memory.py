"""Shared memory is synchronised where threads meet, and reused only when it is dead."""

from kernelgate.suites.language.tilelang_probes.barriers import (
    exchange,
    handoff,
    late_reader,
    late_writer,
)
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.lifetimes import overlapping
from kernelgate.suites.language.tilelang_probes.probe import packed, probe, sweep
from kernelgate.testing import deadline, mutants, same_kernel

pytestmark = deadline("launch", 8)

EXCHANGES = [
    ("none", "for"),
    ("none", "while"),
    ("loaded", "for"),
    ("lower", "while"),
    ("upper", "for"),
    ("else", "none"),
    ("partial_warp", "none"),
]
LOOPS = ("for", "while", "nested", "branch")
LIVES = [
    *((inside, "merged") for inside in LOOPS),
    ("while", "default"),
    ("branch", "default"),
    ("for", "no_reuse"),
]


@same_kernel("pack")
@packed(
    sweep(exchange, "guard, loop", EXCHANGES)
    + sweep(late_writer, "then", ["read", "fill", "atomic", "scan", "view"])
    + sweep(handoff, "slots, split", [(1, "else"), (3, "else"), (3, "ws")])
)
def test_threads_wait_for_each_other(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(sweep(late_reader, "loop", ["for", "while"]))
def test_next_trip_waits_for_the_readers(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(
    sweep(overlapping, "inside, passes", LIVES)
    + sweep(overlapping, "inside", LOOPS, spare=False, passes="merged")
)
def test_live_buffers_stay_apart(gpu, probe, pack):
    check(gpu, probe, pack)


@mutants(live_buffers_merged="wrong")
def test_buffer_outlives_a_loop(gpu, mutant):
    check(gpu, probe(overlapping, inside="for"), mutant=mutant)
