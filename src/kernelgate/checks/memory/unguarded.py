"""Copies the arguments that are not in guarded memory, for the second launch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, UntypedStorage

#: A copy's address equals its original's modulo this, since kernels choose paths by alignment.
_ALIGNMENT = 1024


@dataclass
class _Region:
    """Storages that overlap, as those of two tensors made from one NumPy array do."""

    device: torch.device
    start: int
    end: int
    storages: dict[tuple[int, int], UntypedStorage]
    pinned: bool


class StorageCopies:
    """Whole storages are copied, so that views keep their strides, offsets and aliasing."""

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        #: The copied memory, which a launch may update.
        self.buffers: list[Tensor] = []
        self._copies: dict[tuple[torch.device, int, int], UntypedStorage] = {}
        for region in _regions(tensors):
            size = region.end - region.start + _ALIGNMENT
            buffer = torch.empty(
                size, dtype=torch.uint8, device=region.device, pin_memory=region.pinned
            )
            self.buffers.append(buffer)
            shift = (region.start - buffer.data_ptr()) % _ALIGNMENT - region.start
            for (start, end), storage in region.storages.items():
                copy = buffer.untyped_storage()[start + shift : end + shift]
                buffer[start + shift : end + shift] = _bytes(storage)
                self._copies[region.device, start, end] = copy

    def relocate(self, view: Tensor) -> Tensor:
        """The same view of the copy."""
        storage = self._copies[view.device, *_extent(view)]
        empty = torch.empty(0, dtype=view.dtype, device=view.device)
        return empty.set_(storage, view.storage_offset(), view.shape, view.stride())


def views_memory(tensor: Tensor) -> bool:
    """Whether a tensor plainly views memory, unlike a sparse one, a wrapper or `empty(0)`."""
    is_wrapper = type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__
    is_special = tensor.is_quantized or tensor.is_nested or tensor.is_meta or is_wrapper
    return (
        tensor.layout is torch.strided
        and not is_special
        and bool(tensor.untyped_storage().nbytes())
    )


def with_flags(data: Tensor, original: Tensor) -> Tensor:
    """Give `data` the original's class, lazy conjugation and negation, and `requires_grad`."""
    data = data.conj() if original.is_conj() else data
    data = torch._neg_view(data) if original.is_neg() else data
    copy: Tensor = Tensor._make_subclass(type(original), data, False)
    if original.is_leaf:
        return copy.requires_grad_(original.requires_grad)
    with torch.enable_grad():
        anchor = torch.zeros((), device="cpu", requires_grad=True)
        copy = _NotLeaf.apply(anchor, lambda: copy)  # type: ignore[no-untyped-call]
    return copy


class _NotLeaf(torch.autograd.Function):
    """Gives a tensor a history that leads to no original. A leaf refuses updates in place."""

    @staticmethod
    def forward(_context: Any, _anchor: Tensor, tensor: Any) -> Any:
        return tensor()

    @staticmethod
    def backward(_context: Any, *_gradients: Any) -> tuple[None, None]:
        return None, None


def _regions(tensors: Iterable[Tensor]) -> list[_Region]:
    regions: list[_Region] = []
    for tensor in sorted(tensors, key=lambda each: (str(each.device), _extent(each))):
        start, end = _extent(tensor)
        if not regions or regions[-1].device != tensor.device or regions[-1].end <= start:
            regions.append(_Region(tensor.device, start, end, {}, tensor.is_pinned()))
        regions[-1].end = max(regions[-1].end, end)
        regions[-1].storages[start, end] = tensor.untyped_storage()
    return regions


def _extent(tensor: Tensor) -> tuple[int, int]:
    storage = tensor.untyped_storage()
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()


def _bytes(storage: UntypedStorage) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
