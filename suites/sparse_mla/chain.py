"""The whole path: each kernel takes what the one before it wrote, and is checked on that input.

The references are computed where the inputs lie, a chunk of queries at a time.
"""

from dataclasses import replace

import torch
from torch import Tensor

from kernelgate.fixtures.chunks import assert_rows_close, chunks
from kernelgate.fixtures.sparse_attention import SparseAttention, sparse_attention
from kernelgate.fixtures.sparse_indexer import Indexing, assert_top_k, indexer_logits
from kernelgate.fixtures.sparse_inputs import Selection, Spans, indexing
from kernelgate.suites.sparse_mla.forms import Cleaner, Forward, Indexer, Pipelined, Plain, TopK
from kernelgate.suites.sparse_mla.launching import (
    build,
    launch_forward,
    launch_indexer,
    launch_top_k,
    place_ranges,
)
from kernelgate.testing import Gpu, Reference

INDEXER, CLEANER, TOP_K = Indexer(64, 128), Cleaner(), TopK()
FORMS = (Plain(128, 1), Pipelined(128, 1))
#: With 128 heads and 8192 keys, a chunk's float64 scores take 256 MiB.
CHUNK = 32


def draw(form: Forward, spans: Spans, values: str) -> tuple[Indexing, SparseAttention]:
    attention = Selection(spans.queries, spans.keys, 1, scores="peaked").draw(form.heads, 1)
    return indexing(spans, INDEXER.heads, INDEXER.channels, values), attention


def build_chain(gpu: Gpu, form: Forward) -> None:
    """With no GPU a case ends at its first launch, so all must be built before that."""
    for each in (INDEXER, CLEANER, TOP_K, form):
        build(gpu, each)


def check_chain(
    gpu: Gpu, form: Forward, picking: Indexing, attention: SparseAttention, topk: int
) -> None:
    """The top-k's positions take the place of `attention.indices`."""
    __tracebackhide__ = True
    positions = _selected(gpu, picking, topk)
    given = replace(attention, indices=positions[None, :, None].to(attention.q.device))
    results = launch_forward(gpu, form, given)
    for rows in chunks(len(positions), CHUNK):
        wanted = sparse_attention(given.rows(rows))
        for name, got, want in zip(("out", "lse"), results, wanted, strict=True):
            first = Reference(want.value[0], want.bound[0], want.spread[0])
            assert_rows_close(got[0, rows].to(given.q.device), first, name, rows.start)


def _selected(gpu: Gpu, given: Indexing, topk: int) -> Tensor:
    __tracebackhide__ = True
    device = given.q.device
    # Between them, the indexer and the cleaner must overwrite every NaN.
    logits = gpu.inout(torch.full((len(given.q), len(given.k)), torch.nan, device=device))
    launch_indexer(gpu, INDEXER, given, logits)
    gpu.launch(build(gpu, CLEANER), logits, *place_ranges(gpu, given.ranges))
    for rows in chunks(len(logits), 2 * CHUNK):
        want = indexer_logits(given.rows(rows))
        assert_rows_close(logits[rows].to(device), want, "logits", rows.start)
    positions = launch_top_k(gpu, TOP_K, logits, given.ranges, topk)
    assert_top_k(positions.to(device), logits.to(device), given.ranges)
    return positions
