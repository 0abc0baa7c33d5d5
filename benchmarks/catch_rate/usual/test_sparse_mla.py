from dataclasses import replace

from kernelgate.fixtures.sparse_indexer import Indexing, quantised
from kernelgate.fixtures.sparse_inputs import Selection, Spans
from kernelgate.suites.sparse_mla import launching, test_cleaner, test_indexer, test_top_k
from kernelgate.suites.sparse_mla.test_forward import PIPELINED, PLAIN
from kernelgate.testing import mutants


def check_forward(gpu, draw, form, mutant):
    """Early queries see fewer keys than they have slots. The rest hold the number of keys."""
    selection = Selection(16, 256, 256, padding="keys", holes="none")
    given = selection.draw(form.heads, form.groups)
    q, kv = (draw(*each.shape, dtype=each.dtype) for each in (given.q, given.kv))
    launching.check_forward(gpu, form, replace(given, q=q, kv=kv), mutant)


@mutants(
    load_through_padding="fault",
    unmasked_minus_one="wrong",
    causal_off_by_one="wrong",
    tail_channels_ignored="wrong",
    q_ignored="wrong",
    lse_unwritten="wrong",
    lse_in_base_e="wrong",
)
def test_plain(gpu, draw, mutant):
    check_forward(gpu, draw, PLAIN, mutant)


@mutants(load_through_padding="fault", tail_channels_ignored="wrong", missing_barrier="wrong")
def test_pipelined(gpu, draw, mutant):
    check_forward(gpu, draw, PIPELINED, mutant)


@mutants(missing_relu="wrong", write_past_last_key_tile="fault")
def test_logits(gpu, draw, mutant):
    form, spans = test_indexer.REAL, Spans(4, 256)
    q, q_scale = quantised(draw(spans.queries, form.heads, form.channels), ue8m0=True)
    k, k_scale = quantised(draw(spans.keys, form.channels), ue8m0=True)
    given = Indexing(q, k, k_scale, draw(*q_scale.shape) * q_scale, spans.draw())
    launching.check_indexer(gpu, form, given, mutant)


@mutants(range_one_long="wrong")
def test_cleaning(gpu, draw, mutant):
    spans = Spans(8, 2 * test_cleaner.REAL.block, "causal")
    values = draw(spans.queries, spans.keys)
    launching.check_cleaner(gpu, test_cleaner.REAL, values, spans.draw(), mutant)


@mutants(last_byte_ignored="wrong")
def test_selection(gpu, draw, mutant):
    spans = Spans(8, 8192)
    values = draw(spans.queries, spans.keys)
    launching.check_top_k(gpu, test_top_k.REAL, values, spans.draw(), 2048, mutant)
