"""Stretches of memory with an unmapped page on either side."""

import ctypes
import functools
import mmap
import types
from collections import defaultdict
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

import torch

from kernelgate import driver

_PINNED = _ON_DEVICE = 1
_READ_WRITE = 3

# Stretches are reused and never unmapped, so a tensor that outlives its case stays harmless.
_spare: dict[tuple[str, int], list[torch.Tensor]] = defaultdict(list)


class _Properties(ctypes.Structure):  # CUmemAllocationProp
    _fields_ = (
        ("type", c_int),
        ("handle_types", c_int),
        ("location_type", c_int),
        ("device", c_int),
        ("windows_only", c_void_p),
        ("flags", c_uint64),
    )


def take(size: int, device: str) -> torch.Tensor:
    """At least `size` bytes. On ROCm they are ordinary memory, with no unmapped page."""
    page = _granularity() if device == "cuda" and not torch.version.hip else mmap.PAGESIZE
    size = max(1, -(-size // page)) * page
    if spare := _spare[device, size]:
        return spare.pop()
    if device == "cpu":
        return _map_host(size)
    if torch.version.hip:
        return torch.empty(size, dtype=torch.uint8, device=device)
    return _map_device(size)


def give_back(stretch: torch.Tensor) -> None:
    _spare[stretch.device.type, len(stretch)].append(stretch)


def _properties() -> _Properties:
    return _Properties(_PINNED, 0, _ON_DEVICE, torch.cuda.current_device())


@functools.cache
def _granularity() -> int:
    page = c_size_t()
    driver.call("cuMemGetAllocationGranularity", byref(page), byref(_properties()), 0)
    return page.value


def _map_device(size: int) -> torch.Tensor:
    page, zero = _granularity(), c_uint64(0)
    reserved, handle, length = c_uint64(), c_uint64(), c_size_t(size)
    driver.call("cuMemAddressReserve", byref(reserved), c_size_t(size + 2 * page), zero, zero, zero)
    driver.call("cuMemCreate", byref(handle), length, byref(_properties()), zero)
    start = c_uint64(reserved.value + page)
    driver.call("cuMemMap", start, length, zero, handle, zero)
    access = (c_int * 3)(_ON_DEVICE, torch.cuda.current_device(), _READ_WRITE)
    driver.call("cuMemSetAccess", start, length, access, c_size_t(1))
    interface = {"shape": (size,), "typestr": "|u1", "data": (start.value, False), "version": 2}
    return torch.as_tensor(types.SimpleNamespace(__cuda_array_interface__=interface), device="cuda")


def _map_host(size: int) -> torch.Tensor:
    page = mmap.PAGESIZE
    whole = torch.frombuffer(mmap.mmap(-1, size + 2 * page), dtype=torch.uint8)
    for guard in (whole.data_ptr(), whole.data_ptr() + page + size):
        if ctypes.CDLL(None).mprotect(c_void_p(guard), c_size_t(page), 0):
            raise MemoryError("cannot protect a guard page")
    return whole[page:-page]
