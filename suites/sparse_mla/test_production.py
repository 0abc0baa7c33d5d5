"""The whole path at S 4096, Skv 8192, 128 heads and top-k 2048, with every element checked."""

from kernelgate.fixtures.production import on_the_gpu
from kernelgate.fixtures.sparse_inputs import Spans
from kernelgate.suites.sparse_mla.chain import FORMS, build_chain, check_chain, draw
from kernelgate.testing import cases, same_kernel, timed

# One worker takes both cases, so that only one holds GPU memory at a time.
pytestmark = same_kernel()


@timed("indexer", "cleaner", "top-k", "forward")
@cases("form", FORMS)
def test_production_size(gpu, form):
    build_chain(gpu, form)
    if gpu.target.runs:
        with on_the_gpu():
            given = draw(form, Spans(4096, 8192, "causal"), "ue8m0")
        check_chain(gpu, form, *given, topk=2048)
