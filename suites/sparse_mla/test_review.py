"""The faults that the review of https://github.com/tile-ai/tilelang/pull/894 named, measured.

Each form leaves out one precaution, and runs with TileLang's own bounds guards on and off.
"""

from dataclasses import replace

from kernelgate.fixtures.sparse_inputs import PADDINGS, Selection, Spans, indexing
from kernelgate.suites.sparse_mla.forms import Cleaner, Indexer, Pipelined, Plain
from kernelgate.suites.sparse_mla.launching import check_cleaner, check_forward, check_indexer
from kernelgate.testing import cases, inputs, provoked, same_kernel

pytestmark = same_kernel("form")

CHECKS = ["query_read_check", "key_read_check", "query_write_check", "key_write_check"]
TAILS = [*(Indexer(omits=check) for check in CHECKS), Cleaner(omits="key_write_check")]
GATHERS = [Plain(16, omits="index_check"), Pipelined(64, omits="index_check")]
UNGUARDED = provoked("the kernel has no bounds check, and TileLang's guards are turned off")


def guarded(forms):
    return [replace(form, guards=True) for form in forms]


def check_tails(gpu, form):
    """The last tile of queries and that of keys are both partial."""
    spans = Spans(5, 200, "causal")
    if isinstance(form, Indexer):
        given = indexing(spans, form.heads, form.channels, "integers")
        check_indexer(gpu, form, given, exact=True)
    else:
        check_cleaner(gpu, form, inputs.normal(spans.queries, spans.keys), spans.draw())


def check_gather(gpu, form, padding):
    check_forward(gpu, form, Selection(4, 90, 128, padding=padding).draw(form.heads, form.groups))


@cases("form", guarded(TAILS))
def test_tails_with_guards(gpu, form):
    check_tails(gpu, form)


@UNGUARDED
@cases("form", TAILS)
def test_tails_without_guards(gpu, form):
    check_tails(gpu, form)


@cases("padding", PADDINGS[:4])
@cases("form", guarded(GATHERS))
def test_gather_with_guards(gpu, form, padding):
    check_gather(gpu, form, padding)


@UNGUARDED
@cases("form, padding", zip(GATHERS, ["keys", "minus_one"], strict=True))
def test_gather_without_guards(gpu, form, padding):
    check_gather(gpu, form, padding)


@provoked("the query tile is 128 // heads, with 256 heads")
@cases("form", [Indexer(256, omits="tile_minimum", guards=on) for on in (True, False)])
def test_query_tile_of_zero(gpu, form):
    check_tails(gpu, form)


@provoked("each thread takes block // threads columns, with more threads than columns")
@cases("form", [Cleaner(96, 256, omits="rounding_up", guards=on) for on in (True, False)])
def test_block_smaller_than_its_threads(gpu, form):
    check_tails(gpu, form)
