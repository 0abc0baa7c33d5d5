"""An unsupported shape is refused with a message that names the constraint."""

import re

import pytest
import torch

from kernelgate.suites.sparse_mla.constraints import (
    UnsupportedShapeError,
    check_arguments,
    check_form,
)
from kernelgate.suites.sparse_mla.forms import Cleaner, Indexer, Pipelined, Plain, TopK


def meta(*shape, dtype=torch.bfloat16):
    return torch.empty(shape, dtype=dtype, device="meta")


def forward(batch=2, queries=3, keys=5, topk=7, **changes):
    return {
        "q": meta(batch, queries, 16, 576),
        "kv": meta(batch, keys, 2, 576),
        "indices": meta(batch, queries, 2, topk, dtype=torch.int32),
        "out": meta(batch, queries, 16, 512),
        "lse": meta(batch, queries, 16, dtype=torch.float32),
        "q_start": 0,
        "kv_stride": 1,
    } | changes


@pytest.mark.parametrize(
    ("form", "constraint"),
    [
        (Plain(16, 3), "heads must be a multiple of groups"),
        (Pipelined(16, 0), "groups must be at least 1"),
        (Indexer(48), "heads must be a power of two from 16 to 256"),
        (Indexer(64, 100), "channels must be 64 or 128"),
        (Cleaner(0), "block must be at least 1"),
        (Cleaner(64, 2048), "threads must be from 1 to 1024"),
        (TopK(128), "threads must be from 256 to 1024"),
    ],
    ids=str,
)
def test_form_is_refused(form, constraint):
    with pytest.raises(UnsupportedShapeError, match=constraint):
        check_form(form)


@pytest.mark.parametrize(
    ("change", "constraint"),
    [
        ({"q": meta(2, 3, 16, 512)}, "q must have the shape [batch, queries, 16, 576]"),
        ({"kv": meta(1, 5, 2, 576)}, "kv must have the shape [batch=2, keys, 2, 576]"),
        ({"kv": meta(5, 576)}, "kv must have the shape"),
        ({"indices": meta(2, 3, 2, 7, dtype=torch.int64)}, "indices must be torch.int32"),
        ({"out": meta(2, 3, 16, 576)[..., :512]}, "out must be contiguous"),
        ({"topk": 0}, "indices must have 1 to 2^31 - 1 elements"),
        ({"keys": 2**20}, "kv must have 1 to 2^31 - 1 elements"),
        ({"batch": 65536}, "batch must be at most 65535"),
        ({"kv_stride": 0}, "kv_stride must be from 1"),
        ({"q_start": -1}, "q_start must not be negative"),
        ({"q_start": 2**31 - 3}, "q_start + queries must be below 2^31"),
        ({"extra": 0}, "it takes q, kv, indices, out, lse, q_start, kv_stride"),
    ],
)
def test_arguments_are_refused(change, constraint):
    check_arguments(Plain(16, 2), *forward().values())
    with pytest.raises(UnsupportedShapeError, match=re.escape(constraint)):
        check_arguments(Plain(16, 2), *forward(**change).values())


def test_ranges_must_match_the_queries():
    logits, ranges = meta(3, 9, dtype=torch.float32), meta(3, dtype=torch.int32)
    check_arguments(Cleaner(), logits, ranges, ranges)
    with pytest.raises(UnsupportedShapeError, match=r"ends must have the shape \[queries=3\]"):
        check_arguments(Cleaner(), logits, ranges, ranges[:2])
