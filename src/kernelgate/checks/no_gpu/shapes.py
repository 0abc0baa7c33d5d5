"""Gives only the shapes of a large operation's results, since no check will need their values."""

import ctypes
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils._pytree import TreeSpec, tree_flatten, tree_unflatten

from kernelgate.checks.no_gpu.marks import CPU, tensors_in

#: An operation is large if a tensor of its has this many elements.
LARGE = 2**14
#: The C library takes an allocation of this size straight from Linux, which has zeroed it.
_ZEROED_BYTES = 32 * 2**20
_META = torch.device("meta")


@dataclass(frozen=True)
class _Layout:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype

    @classmethod
    def of(cls, tensor: Tensor) -> Self:
        return cls(tuple(tensor.shape), tensor.stride(), tensor.dtype)

    @property
    def holds_data(self) -> bool:
        return self.dtype.is_floating_point or self.dtype in (torch.int8, torch.uint8)

    def allocate(self, device: torch.device) -> Tensor:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=device)


@dataclass(frozen=True)
class _Argument(_Layout):
    """A result that is one of the arguments: the operation works in place."""

    index: int


def is_large(args: Sequence[Any], inputs: Sequence[Tensor]) -> bool:
    lists = (each for each in args if isinstance(each, list))
    sizes = [torch.Size(each) for each in lists if all(type(n) is int for n in each)]
    return any(size.numel() >= LARGE for size in (*sizes, *(each.shape for each in inputs)))


def is_huge(inputs: Sequence[Tensor]) -> bool:
    """Integers in such numbers are data, or a benchmark's buffer for flushing the cache."""
    return any(each.numel() >= 2**24 for each in inputs)


def work(func: Any, inputs: Sequence[Tensor], result: object) -> int:
    """Roughly how many arithmetic steps the operation takes."""
    elements = max(each.numel() for each in (*inputs, *tensors_in(result)))
    return elements * (inputs[-1].shape[-2] if _is_product(func) and inputs[-1].ndim > 1 else 8)


def _is_product(func: Any) -> bool:
    return str(func.overloadpacket.__name__).endswith("mm")


def infer(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any], *, integers: bool) -> Any:
    """None for a result of indices or masks, unless `integers`: those decide what runs next."""
    if isinstance(out := kwargs.get("out"), Tensor) and out.numel() and out.is_floating_point():
        return out
    if func._overloadname == "dtype" and _is_product(func):  # torch cannot infer all of these.
        product = infer(func.overloadpacket.default, args[:-1], kwargs, integers=True)
        return cleared(torch.empty_like(product, dtype=args[-1]))
    keywords = {name: None if name == "generator" else each for name, each in kwargs.items()}
    leaves, structure = tree_flatten((tuple(args), keywords))
    layouts = tuple(_Layout.of(each) if isinstance(each, Tensor) else each for each in leaves)
    results, result_structure = _on_meta(func, structure, *layouts)
    if not (integers or all(each.holds_data for each in results if isinstance(each, _Layout))):
        return None

    def make(result: Any) -> Any:
        if isinstance(result, _Argument):
            return leaves[result.index]
        return cleared(result.allocate(CPU)) if isinstance(result, _Layout) else result

    return tree_unflatten(map(make, results), result_structure)


@functools.lru_cache(maxsize=4096, typed=True)  # torch infers many shapes in slow Python.
def _on_meta(func: Any, structure: TreeSpec, *layouts: Any) -> tuple[list[Any], TreeSpec]:
    leaves = [each.allocate(_META) if isinstance(each, _Layout) else each for each in layouts]
    args, kwargs = tree_unflatten(leaves, structure)
    if any(each.name == "device" for each in func._schema.arguments):
        kwargs["device"] = _META
    results, result_structure = tree_flatten(func(*args, **kwargs))
    indices = {id(each): index for index, each in enumerate(leaves)}

    def describe(result: Tensor) -> _Layout:
        layout, index = _Layout.of(result), indices.get(id(result))
        if index is None:
            return layout
        if layout != layouts[index]:
            raise NotImplementedError("it resizes its `out` argument")
        return _Argument(layout.shape, layout.strides, layout.dtype, index)

    return [
        describe(each) if isinstance(each, Tensor) else each for each in results
    ], result_structure


def cleared(tensor: Tensor) -> Tensor:
    """An index or a count that no kernel has written must still be in bounds."""
    storage = tensor.untyped_storage()
    if 0 < storage.nbytes() < (LARGE * 8 if tensor.is_floating_point() else _ZEROED_BYTES):
        ctypes.memset(storage.data_ptr(), 0, storage.nbytes())
    return tensor
