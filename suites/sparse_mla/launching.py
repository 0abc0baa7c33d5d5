"""For each kernel, a function that builds it, launches it on given inputs and checks the result."""

from collections.abc import Callable

import torch
from torch import Tensor

from kernelgate.fixtures.sparse_attention import SparseAttention, sparse_attention
from kernelgate.fixtures.sparse_indexer import Indexing, Ranges, assert_top_k, indexer_logits
from kernelgate.suites.sparse_mla.building import compile_form
from kernelgate.suites.sparse_mla.forms import VALUE, Cleaner, Form, Forward, Indexer, TopK
from kernelgate.testing import Gpu, assert_close, assert_exact

#: The alignment of tensors that are accessed an element at a time. It leaves no slack at the guard.
WORD = 4


def build(gpu: Gpu, form: Form, mutant: str | None = None) -> Callable[..., None]:
    __tracebackhide__ = True
    return gpu.build(compile_form, form, gpu.target, mutant)


def launch_indexer(
    gpu: Gpu, form: Indexer, given: Indexing, logits: Tensor, mutant: str | None = None
) -> None:
    __tracebackhide__ = True
    kernel = build(gpu, form, mutant)
    q, k, w = map(gpu.input, (given.q, given.k, given.w))
    k_scale = gpu.input(given.k_scale, align=WORD)
    gpu.launch(kernel, q, k, k_scale, w, *place_ranges(gpu, given.ranges), logits)


def launch_top_k(
    gpu: Gpu, form: TopK, logits: Tensor, ranges: Ranges, topk: int, mutant: str | None = None
) -> Tensor:
    """`logits` is already on the GPU. The order is not declared free: this kernel's repeats."""
    __tracebackhide__ = True
    kernel = build(gpu, form, mutant)
    positions = gpu.output(len(logits), topk, dtype=torch.int32, align=WORD)
    gpu.launch(kernel, logits, *place_ranges(gpu, ranges), positions)
    return positions


def launch_forward(
    gpu: Gpu, form: Forward, given: SparseAttention, mutant: str | None = None
) -> tuple[Tensor, Tensor]:
    __tracebackhide__ = True
    kernel = build(gpu, form, mutant)
    rows = given.q.shape[:3]
    out, lse = gpu.output(*rows, VALUE, dtype=torch.bfloat16), gpu.output(*rows, align=WORD)
    q, kv, indices = gpu.input(given.q), gpu.input(given.kv), gpu.input(given.indices, align=WORD)
    gpu.launch(kernel, q, kv, indices, out, lse, given.q_start, given.kv_stride)
    return out, lse


def place_ranges(gpu: Gpu, ranges: Ranges) -> tuple[Tensor, Tensor]:
    return gpu.input(ranges.starts, align=WORD), gpu.input(ranges.ends, align=WORD)


def check_indexer(
    gpu: Gpu, form: Indexer, given: Indexing, mutant: str | None = None, *, exact: bool = False
) -> None:
    __tracebackhide__ = True
    outside = ~given.ranges.mask(len(given.k))
    logits = gpu.output(*outside.shape, align=WORD, unspecified=outside)
    launch_indexer(gpu, form, given, logits, mutant)
    want = indexer_logits(given)
    if exact:
        assert_exact(logits, want.value, "logits", unspecified=outside)
    else:
        assert_close(logits, want, "logits", unspecified=outside)


def check_cleaner(
    gpu: Gpu, form: Cleaner, values: Tensor, ranges: Ranges, mutant: str | None = None
) -> None:
    __tracebackhide__ = True
    kernel = build(gpu, form, mutant)
    logits = gpu.inout(values, align=WORD)
    gpu.launch(kernel, logits, *place_ranges(gpu, ranges))
    assert_exact(logits, values.masked_fill(~ranges.mask(values.shape[1]), -torch.inf), "logits")


def check_top_k(
    gpu: Gpu, form: TopK, values: Tensor, ranges: Ranges, topk: int, mutant: str | None = None
) -> None:
    __tracebackhide__ = True
    positions = launch_top_k(gpu, form, gpu.input(values, align=WORD), ranges, topk, mutant)
    assert_top_k(positions.cpu(), values, ranges)


def check_forward(
    gpu: Gpu, form: Forward, given: SparseAttention, mutant: str | None = None
) -> None:
    __tracebackhide__ = True
    out, lse = launch_forward(gpu, form, given, mutant)
    want_out, want_lse = sparse_attention(given)
    assert_close(out, want_out, "out")
    assert_close(lse, want_lse, "lse")
