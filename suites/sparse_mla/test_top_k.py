"""Top-k finds the largest values in range, however they tie or crowd."""

from kernelgate.fixtures.sparse_inputs import CANDIDATES, Spans, candidates
from kernelgate.suites.sparse_mla.forms import TopK
from kernelgate.suites.sparse_mla.launching import check_top_k
from kernelgate.testing import around, cases, mutants, same_kernel

pytestmark = same_kernel("form")

REAL = TopK(256)
FORMS = [REAL, TopK(1024, guards=True)]


def check(gpu, form, spans, topk, values, mutant=None):
    ranges = spans.draw()
    check_top_k(gpu, form, candidates(ranges, spans.keys, values), ranges, topk, mutant)


@cases("topk", [1, 2048])
@cases("values", CANDIDATES)
@cases("form", FORMS)
def test_values(gpu, form, values, topk):
    check(gpu, form, Spans(6, 4099, "causal"), topk, values)


@cases("keys", around(2048))
@cases("form", FORMS)
def test_about_as_many_candidates_as_slots(gpu, form, keys):
    check(gpu, form, Spans(3, keys), 2048, "infinities")


@cases("ranges", ["packed", "random", "empty", "beyond"])
@cases("form", FORMS)
def test_ranges(gpu, form, ranges):
    check(gpu, form, Spans(23, 1000, ranges), 129, "normal")


@mutants(last_byte_ignored="wrong")
@cases("form", [REAL])
def test_every_bit_counts(gpu, form, mutant):
    check(gpu, form, Spans(6, 4099), 2048, "crowded", mutant)
