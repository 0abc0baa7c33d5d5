"""The elements of a tensor of any type, in forms that can be compared with nothing lost."""

from collections.abc import Sequence

import torch
from torch import Tensor

_WIDE_INTEGERS = (torch.int64, torch.uint64)
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def stored(tensor: Tensor) -> Tensor:
    """The values, on the CPU."""
    return _plain(tensor).cpu()


def parts(tensor: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Three float64 tensors that hold each value exactly, whatever its type.

    They are the nearest float64 to the real part, the remainder of a 64-bit integer after that
    rounding, and the imaginary part. A part that the type cannot have is a scalar zero.
    """
    tensor, zero = stored(tensor), torch.zeros((), dtype=torch.float64, device="cpu")
    if tensor.is_complex():
        return tensor.real.double(), zero, tensor.imag.double()
    if tensor.dtype not in _WIDE_INTEGERS:
        return tensor.double(), zero, zero
    signed = tensor.view(torch.int64)
    upper = signed >> 32 if tensor.dtype.is_signed else (signed >> 32) & 0xFFFFFFFF
    high, low = upper.double() * 2**32, (signed & 0xFFFFFFFF).double()
    nearest = high + low
    return nearest, (high - nearest) + low, zero


def words(tensor: Tensor) -> Tensor:
    """The bits of each element as integers along a new last axis: two for complex128, else one."""
    flat = _plain(tensor).flatten()
    # A tensor of one element or none counts as contiguous whatever its stride.
    flat = flat.contiguous().as_strided(flat.shape, (1,))
    size = min(tensor.element_size(), 8)
    return flat.view(_INTEGERS[size]).view(*tensor.shape, tensor.element_size() // size)


def sorted_by(tensor: Tensor, keys: Sequence[Tensor]) -> Tensor:
    """Sort along the last axis by the first key, and break ties by the next."""
    if not tensor.dim():
        return tensor
    order = torch.arange(tensor.shape[-1], device="cpu").expand(tensor.shape)
    for key in reversed([key for key in keys if key.dim()]):
        order = order.gather(-1, key.gather(-1, order).argsort(dim=-1, stable=True))
    bits = words(tensor)
    return _from_words(bits.gather(-2, order[..., None].expand(bits.shape)), tensor.dtype)


def zeroed(tensor: Tensor, mask: Tensor) -> Tensor:
    """A copy with zero bits where `mask` is true. torch's own masking lacks the narrow types."""
    return _from_words(words(tensor).masked_fill(mask[..., None], 0), tensor.dtype)


def texts(first: Tensor, second: Tensor) -> tuple[str, str]:
    """Format two elements for a message: to ten digits, or in full where those are the same."""
    a, b = first.item(), second.item()
    short = f"{a:.10g}", f"{b:.10g}"
    return (repr(a), repr(b)) if short[0] == short[1] else short


def _plain(tensor: Tensor) -> Tensor:
    """A bool becomes its byte, since a copy would turn any byte but 0 into 1."""
    tensor = tensor.detach().resolve_conj().resolve_neg()
    return tensor.view(torch.uint8) if tensor.dtype is torch.bool else tensor


def _from_words(bits: Tensor, dtype: torch.dtype) -> Tensor:
    return bits.flatten().view(dtype).view(bits.shape[:-1])
