"""The whole path at S 4096, Skv 8192, 128 heads and top-k 2048, with every element checked."""

import torch

from kernelgate.fixtures.sparse_inputs import Spans
from kernelgate.suites.sparse_mla.chain import FORMS, build_chain, check_chain, draw
from kernelgate.testing import cases, same_kernel

# One worker takes both cases, so that only one holds GPU memory at a time.
pytestmark = same_kernel()


@cases("form", FORMS)
def test_production_size(gpu, form):
    build_chain(gpu, form)
    if gpu.target.runs:
        with torch.device("cuda"):
            given = draw(form, Spans(4096, 8192, "causal"), "ue8m0")
        check_chain(gpu, form, *given, topk=2048)
