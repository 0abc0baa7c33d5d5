"""Indexer, cleaner, top-k and forward work together."""

import pytest
import torch

from kernelgate.fixtures.sparse_inputs import Selection, Spans
from kernelgate.suites.sparse_mla.chain import FORMS, build_chain, check_chain, draw
from kernelgate.suites.sparse_mla.launching import build, check_forward
from kernelgate.testing import cases, same_kernel

pytestmark = same_kernel("form")


@cases(
    "spans, topk, values",
    [
        # Fewer keys than slots, so the top-k's -1 reaches the forward pass.
        (Spans(17, 17, "causal"), 64, "fp32"),
        (Spans(15, 450, "packed"), 128, "ue8m0"),
        (Spans(3, 2500, "causal"), 2048, "integers"),
    ],
)
@cases("form", FORMS)
def test_chain(gpu, form, spans, topk, values):
    build_chain(gpu, form)
    check_chain(gpu, form, *draw(form, spans, values), topk)


@cases("form", FORMS)
def test_unsupported_shape_is_refused_before_launch(gpu, form):
    kernel = build(gpu, form)
    given = Selection(2, 70, 64).draw(form.heads, form.groups)
    out, lse = torch.empty_like(given.q[..., :512]), torch.empty(given.q.shape[:3])
    with pytest.raises(ValueError, match=r"kv must have the shape \[batch=1, keys, 1, 576\]"):
        kernel(given.q, given.kv[..., :512], given.indices, out, lse, 0, 1)
    check_forward(gpu, form, given)
