"""The cleaner sets what is outside a range to -inf, and changes nothing else."""

import torch

from kernelgate.fixtures.sparse_inputs import Spans
from kernelgate.suites.sparse_mla.forms import Cleaner
from kernelgate.suites.sparse_mla.launching import check_cleaner
from kernelgate.testing import around, cases, inputs, mutants, same_kernel

pytestmark = same_kernel("form")

REAL = Cleaner(4096, 512)
# The second has more threads than its block has columns.
FORMS = [REAL, Cleaner(96, 256, guards=True)]


def check(gpu, form, spans, mutant=None):
    """The indexer may leave anything outside a range, NaN included."""
    values = inputs.normal(spans.queries, spans.keys)
    values[:, ::7] = torch.nan
    check_cleaner(gpu, form, values, spans.draw(), mutant)


@cases("form, keys", [(form, keys) for form in FORMS for keys in around(form.block)])
def test_block_edges(gpu, form, keys):
    check(gpu, form, Spans(7, keys, "random"))


@cases("ranges", ["whole", "causal", "packed", "empty", "beyond"])
@cases("form", FORMS)
def test_ranges(gpu, form, ranges):
    check(gpu, form, Spans(23, 9000, ranges))


@mutants(range_one_long="wrong")
@cases("form", [REAL])
def test_range_excludes_its_end(gpu, form, mutant):
    check(gpu, form, Spans(7, 100, "causal"), mutant)
