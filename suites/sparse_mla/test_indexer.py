"""The FP8 indexer gives the right logit for every key in a query's range."""

from kernelgate.fixtures.sparse_inputs import Spans, indexing
from kernelgate.suites.sparse_mla.forms import Indexer
from kernelgate.suites.sparse_mla.indexer import KEY_TILE
from kernelgate.suites.sparse_mla.launching import check_indexer
from kernelgate.testing import around, cases, mutants, same_kernel

pytestmark = same_kernel("form")

REAL = Indexer(64, 128)
# A block takes 8, 2 or 1 queries. With 256 heads, 128 // heads would be none.
FORMS = [Indexer(16, 64, guards=True), REAL, Indexer(128, 128), Indexer(256, 64)]

SPANS = [
    *(Spans(queries, keys) for queries, keys in zip(around(8), around(KEY_TILE), strict=True)),
    Spans(33, 400, "causal"),
    Spans(37, 700, "packed"),
    Spans(19, 515, "random"),
    Spans(9, 300, "empty"),
    Spans(5, 130, "beyond"),
]


def check(gpu, form, spans, values, mutant=None):
    given = indexing(spans, form.heads, form.channels, values)
    check_indexer(gpu, form, given, mutant, exact=values == "integers")


@cases("spans", SPANS)
@cases("form", FORMS)
def test_small_integers_are_exact(gpu, form, spans):
    check(gpu, form, spans, "integers")


@cases("scales", ["fp32", "ue8m0"])
@cases("form", FORMS)
def test_scaled_rows_are_within_rounding(gpu, form, scales):
    """One query and one key are all zeros."""
    check(gpu, form, Spans(21, 333, "causal"), scales)


@mutants(missing_relu="wrong", write_past_last_key_tile="fault")
@cases("form", [REAL])
def test_logits_end_at_the_last_key(gpu, form, mutant):
    check(gpu, form, Spans(4, 200), "ue8m0", mutant)
