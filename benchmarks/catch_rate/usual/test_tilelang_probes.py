import torch

from kernelgate.suites.language.tilelang_probes import casts, control, copies
from kernelgate.suites.language.tilelang_probes.building import parameters
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.lifetimes import overlapping
from kernelgate.suites.language.tilelang_probes.pipelines import COUNTS, staged_loop
from kernelgate.suites.language.tilelang_probes.probe import probe
from kernelgate.suites.language.tilelang_probes.products import product
from kernelgate.suites.language.tilelang_probes.reductions import tile_reduction
from kernelgate.testing import mutants

E4M3 = "float8_e4m3fn"


def check_drawn(gpu, draw, probed, mutant, names, **fixed):
    """Each letter of `names` is a tensor of the kernel's to draw."""
    tensors = [each for each in parameters(probed.program().kernel) if each.name in set(names)]
    drawn = {each.name: draw(*each.shape, dtype=each.dtype) for each in tensors}
    assert len(drawn) == len(names)
    check(gpu, probed, mutant=mutant, inputs=drawn | fixed)


@mutants(short_loop_skipped="wrong", total_kept_between_waves="wrong")
def test_pipeline(gpu, draw, mutant):
    walk = probe(staged_loop, "unspecialised", load="tile", stages=2, trips="runtime", nest="for")
    check_drawn(gpu, draw, walk, mutant, "x", n=torch.full((len(COUNTS),), max(COUNTS)))


@mutants(live_buffers_merged="wrong")
def test_lifetimes(gpu, draw, mutant):
    check_drawn(gpu, draw, probe(overlapping, inside="for"), mutant, "ab")


@mutants(assigned_in_turn="wrong")
def test_loop(gpu, mutant):
    check(gpu, probe(control.variables_assigned_together), mutant=mutant)


@mutants(last_element_dropped="wrong", max_starts_at_zero="wrong")
def test_reduction(gpu, draw, mutant):
    rows = probe(tile_reduction, shape=(4, 128), dim=1, threads=128, dtype="float32")
    check_drawn(gpu, draw, rows, mutant, "x")


@mutants(tail_tile_skipped="wrong", corner_stale="wrong")
def test_copy(gpu, draw, mutant):
    whole = {"route": "fragment", "dtype": "float32", "tile": (32, 64), "threads": 128}
    check_drawn(gpu, draw, probe(copies.tiled_copy, **whole, edge="none"), mutant, "x")


@mutants(one_term_dropped="wrong", clear_ignored="wrong")
def test_product(gpu, draw, mutant):
    cleared = probe(product, tile=(64, 64, 64), threads=128, clear=True)
    check_drawn(gpu, draw, cleared, mutant, "abc")


@mutants(subnormals_flushed="wrong")
def test_widening(gpu, draw, mutant):
    check_drawn(gpu, draw, probe(casts.widen, source=E4M3, target="float32"), mutant, "x")


@mutants(rounded_twice="wrong")
def test_narrowing(gpu, draw, mutant):
    check_drawn(gpu, draw, probe(casts.narrow, source="float32", target=E4M3), mutant, "x")
