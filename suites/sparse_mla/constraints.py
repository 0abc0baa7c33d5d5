"""The shapes that the kernels support. Any other is refused here, before a launch."""

from typing import Any

import torch
from torch import Tensor

from kernelgate.suites.sparse_mla.forms import TAIL, VALUE, Cleaner, Form, Forward, Indexer, TopK

#: TileLang 0.1.8 computes the offset of a cp.async in 32 bits.
MOST_ELEMENTS = 2**31 - 1
#: CUDA's limit on a grid's second axis.
MOST_SEQUENCES = 65535

#: Each tensor's dtype and axes. A named axis has one size wherever it appears.
Signature = dict[str, tuple[torch.dtype, tuple[int | str, ...]]]

_LOGITS: Signature = {"logits": (torch.float32, ("queries", "keys"))}
_RANGES: Signature = dict.fromkeys(["starts", "ends"], (torch.int32, ("queries",)))


class UnsupportedShapeError(ValueError):
    """The message names the constraint."""


def check_form(form: Form) -> None:
    if isinstance(form, Forward):
        _require(min(form.heads, form.groups) >= 1, "heads and groups must be at least 1", form)
        _require(form.heads % form.groups == 0, "heads must be a multiple of groups", form)
    elif isinstance(form, Indexer):
        sizes = (16, 32, 64, 128, 256)
        _require(form.heads in sizes, "heads must be a power of two from 16 to 256", form)
        _require(form.channels in (64, 128), "channels must be 64 or 128", form)
    elif isinstance(form, Cleaner):
        _require(form.block >= 1, "block must be at least 1", form)
        _require(1 <= form.threads <= 1024, "threads must be from 1 to 1024", form)
    elif isinstance(form, TopK):
        _require(256 <= form.threads <= 1024, "threads must be from 256 to 1024", form)


def check_arguments(form: Form, *arguments: Any) -> None:
    signature = _signature(form)
    names = [*signature, *(("q_start", "kv_stride") if isinstance(form, Forward) else ())]
    _require(len(arguments) == len(names), f"it takes {', '.join(names)}", len(arguments))
    given = dict(zip(names, arguments, strict=True))
    sizes: dict[str, int] = {}
    for name, (dtype, axes) in signature.items():
        _check_tensor(name, given[name], dtype, axes, sizes)
    if isinstance(form, Forward):
        batch, q_start, kv_stride = sizes["batch"], given["q_start"], given["kv_stride"]
        _require(batch <= MOST_SEQUENCES, f"batch must be at most {MOST_SEQUENCES}", batch)
        _require(1 <= kv_stride < 2**31, "kv_stride must be from 1 to 2^31 - 1", kv_stride)
        _require(q_start >= 0, "q_start must not be negative", q_start)
        end = q_start + sizes["queries"]
        _require(end < 2**31, "q_start + queries must be below 2^31", end)


def _signature(form: Form) -> Signature:
    if isinstance(form, Forward):
        return {
            "q": (torch.bfloat16, ("batch", "queries", form.heads, VALUE + TAIL)),
            "kv": (torch.bfloat16, ("batch", "keys", form.groups, VALUE + TAIL)),
            "indices": (torch.int32, ("batch", "queries", form.groups, "topk")),
            "out": (torch.bfloat16, ("batch", "queries", form.heads, VALUE)),
            "lse": (torch.float32, ("batch", "queries", form.heads)),
        }
    if isinstance(form, Indexer):
        return {
            "q": (torch.float8_e4m3fn, ("queries", form.heads, form.channels)),
            "k": (torch.float8_e4m3fn, ("keys", form.channels)),
            "k_scale": (torch.float32, ("keys",)),
            "w": (torch.float32, ("queries", form.heads)),
            **_RANGES,
            **_LOGITS,
        }
    if isinstance(form, TopK):
        return {**_LOGITS, **_RANGES, "positions": (torch.int32, ("queries", "topk"))}
    return _LOGITS | _RANGES


def _check_tensor(
    name: str,
    tensor: Tensor,
    dtype: torch.dtype,
    axes: tuple[int | str, ...],
    sizes: dict[str, int],
) -> None:
    shape = list(tensor.shape)
    _require(tensor.dtype == dtype, f"{name} must be {dtype}", tensor.dtype)
    wanted = ", ".join(f"{a}={sizes[a]}" if a in sizes else str(a) for a in axes)
    fits = len(shape) == len(axes) and all(
        size == (sizes.setdefault(axis, size) if isinstance(axis, str) else axis)
        for axis, size in zip(axes, shape, strict=True)
    )
    _require(fits, f"{name} must have the shape [{wanted}]", shape)
    _require(
        1 <= tensor.numel() <= MOST_ELEMENTS, f"{name} must have 1 to 2^31 - 1 elements", shape
    )
    _require(tensor.is_contiguous(), f"{name} must be contiguous", f"strides {tensor.stride()}")


def _require(holds: bool, constraint: str, got: object) -> None:
    if not holds:
        raise UnsupportedShapeError(f"{constraint}; got {got}")
