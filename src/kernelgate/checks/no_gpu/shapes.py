"""Gives only the shapes of a large operation's results, since no check will need their values."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from kernelgate.checks.no_gpu.marks import CPU, tensors_in

#: An operation is large if a tensor of its has this many elements.
LARGE = 2**14
#: The C library takes an allocation of this size straight from Linux, which has zeroed it.
_ZEROED_BYTES = 32 * 2**20
_META = torch.device("meta")


def is_large(args: Sequence[Any], inputs: Sequence[Tensor]) -> bool:
    lists = (each for each in args if isinstance(each, list))
    sizes = [torch.Size(each) for each in lists if all(type(n) is int for n in each)]
    return any(size.numel() >= LARGE for size in (*sizes, *(each.shape for each in inputs)))


def work(func: Any, inputs: Sequence[Tensor], result: object) -> int:
    """Roughly how many arithmetic steps the operation takes."""
    elements = max(each.numel() for each in (*inputs, *tensors_in(result)))
    is_product = func.overloadpacket.__name__.endswith("mm")
    return elements * (inputs[-1].shape[-2] if is_product and inputs[-1].ndim > 1 else 8)


def infer(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any], *, integers: bool) -> Any:
    """None for a result of indices or masks, unless `integers`: those decide what runs next."""
    originals: dict[int, Tensor] = {}

    def to_meta(tensor: Tensor) -> Tensor:
        meta = _like(tensor, _META)
        originals[id(meta)] = tensor
        return meta

    def from_meta(meta: Tensor) -> Tensor:
        in_place = id(meta) in originals
        return originals[id(meta)] if in_place else cleared(_like(meta, CPU))

    meta_args, meta_kwargs = tree_map_only(Tensor, to_meta, (args, dict(kwargs)))
    if any(each.name == "device" for each in func._schema.arguments):
        meta_kwargs["device"] = _META
    if "generator" in meta_kwargs:
        meta_kwargs["generator"] = None
    result = func(*meta_args, **meta_kwargs)
    if integers or all(_holds_data(each.dtype) for each in tensors_in(result)):
        return tree_map_only(Tensor, from_meta, result)
    return None


def cleared(tensor: Tensor) -> Tensor:
    """An index or a count that no kernel has written must still be in bounds."""
    storage = tensor.untyped_storage()
    if 0 < storage.nbytes() < (LARGE * 8 if tensor.is_floating_point() else _ZEROED_BYTES):
        ctypes.memset(storage.data_ptr(), 0, storage.nbytes())
    return tensor


def _like(tensor: Tensor, device: torch.device) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)


def _holds_data(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype in (torch.int8, torch.uint8)
