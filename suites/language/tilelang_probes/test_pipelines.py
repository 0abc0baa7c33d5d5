"""A pipelined loop gives what the plain loop would, and ends."""

from kernelgate.suites.language.tilelang_probes import hazards
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.pipelines import staged_loop
from kernelgate.suites.language.tilelang_probes.probe import packed, probe, sweep
from kernelgate.suites.language.tilelang_probes.reported import pipelined_read_then_refill
from kernelgate.testing import deadline, mutants, same_kernel

pytestmark = deadline("launch", 8)

MODES = ("default", "unspecialised")
LOADS = [
    ("tile", 1),
    ("product", 3),
    ("vector", 2),
    ("mixed", 2),
    ("ragged", 1),
    ("gather", 3),
    ("guarded", 2),
]
# Counts known at compile time fold the prologue and the epilogue in ways of their own.
STATIC = [("tile", 2, 0), ("tile", 3, 1), ("product", 3, 2), ("mixed", 2, 2), ("product", 3, 4)]
NESTS = [("product", 2, "offset"), ("tile", 3, "if"), ("product", 2, "twice")]
WAVES = [("product", 2, "for"), ("tile", 2, "while"), ("tile", 3, "persistent")]
HAZARDS = [
    hazards.last_tile_read_after_the_loop,
    hazards.bias_staged_before_the_loop,
    hazards.sum_carried_in_shared_memory,
    hazards.offset_carried_in_a_variable,
    hazards.tile_changed_in_place,
    hazards.tile_staged_in_halves,
    hazards.reduction_in_each_trip,
    hazards.stages_given_by_hand,
    hazards.tile_stored_in_each_trip,
    hazards.effects_around_the_loop,
    hazards.while_in_each_trip,
]


def in_both_modes(names, rows, **fixed):
    return [
        each for mode in MODES for each in sweep(staged_loop, names, rows, passes=mode, **fixed)
    ]


@same_kernel("pack")
@packed(
    in_both_modes("load, stages", LOADS, trips="runtime")
    + in_both_modes("load, stages, trips", STATIC)
    # With no `T.copy` there is nothing for a producer to do, so both modes are the same.
    + sweep(staged_loop, "load, stages", [("loop", 4)], trips="runtime", passes="unspecialised")
)
def test_every_trip_counts_once(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(in_both_modes("load, stages, nest", NESTS + WAVES, trips="runtime"))
def test_pipeline_starts_anywhere(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(
    [probe(hazard, mode) for hazard in HAZARDS for mode in MODES]
    + [probe(hazards.next_row_updated_atomically, "unspecialised")]
    + sweep(hazards.bulk_copy_in, "loop", ["for", "while"])
    + [probe(pipelined_read_then_refill, "unspecialised", stages=3, threads=32)]
)
def test_trips_keep_their_order(gpu, probe, pack):
    check(gpu, probe, pack)


@mutants(short_loop_skipped="wrong", total_kept_between_waves="wrong")
def test_second_wave(gpu, mutant):
    walk = probe(staged_loop, "unspecialised", load="tile", stages=2, trips="runtime", nest="for")
    check(gpu, walk, mutant=mutant)
