"""Puts a tensor in guarded memory, and checks what two launches did to it."""

from dataclasses import dataclass
from enum import Enum, auto

import torch
from torch import Tensor

from kernelgate.case.endings import DeviceFault
from kernelgate.checks.memory import pages
from kernelgate.checks.memory.unguarded import views_memory
from kernelgate.checks.values import elements
from kernelgate.checks.values.compare import first_of

#: Fills the memory around a tensor, and an output before the first launch: NaN in every float type.
POISON = 0xFF
#: Fills an output before the second launch. An element that keeps both poisons was never written.
SECOND_POISON = 0x7F


class Role(Enum):
    INPUT = auto()
    OUTPUT = auto()
    INOUT = auto()


class Allocation:
    """A tensor that ends at an unmapped page, up to its alignment, or starts at one."""

    def __init__(self, like: Tensor, device: str, align: int | None) -> None:
        """The tensor has the strides of `like`. With `align` None it starts at the page.

        The whole block is filled with poison, which must survive outside the tensor's elements.
        """
        size = span(like) * like.element_size()
        self.block = pages.take(size, device).fill_(POISON)
        self._start = (len(self.block) - size) // align * align if align else 0
        #: The memory from the first element to the last, with the gaps.
        self.bytes = self.block[self._start : self._start + size]
        self.tensor = self.bytes.view(like.dtype).as_strided(like.shape, like.stride())

    def holds(self, view: Tensor) -> bool:
        if not views_memory(view) or view.device != self.bytes.device:
            return False
        offset = view.data_ptr() - self.bytes.data_ptr()
        return view is self.tensor or 0 <= offset < len(self.bytes)

    def by_element(self, flat: Tensor) -> Tensor:
        """Views an array laid out like `bytes` by element, with a new last axis for the bytes."""
        size = self.tensor.element_size()
        strides = (stride * size for stride in self.tensor.stride())
        return flat.as_strided((*self.tensor.shape, size), (*strides, 1))

    def check_canaries(self, name: str) -> None:
        __tracebackhide__ = True
        touched = self.block != POISON
        self.by_element(touched[self._start :]).fill_(False)
        if touched.any():
            element = (first_of(touched)[0] - self._start) // self.tensor.element_size()
            raise DeviceFault(f"the kernel wrote outside {name}, at its flat index {element}")


@dataclass
class Guarded:
    name: str
    role: Role
    allocation: Allocation
    #: True where the kernel may leave an output unwritten, or write anything.
    unspecified: Tensor | None = None
    #: The order along the last axis may differ between launches.
    any_order: bool = False


class TensorPair:
    """A guarded tensor for the first launch, and its copy for the second, starting at a page."""

    def __init__(self, guarded: Guarded) -> None:
        self.guarded, self._first = guarded, guarded.allocation
        self._before = self._first.bytes.clone() if guarded.role is Role.INPUT else None
        self.second = Allocation(self._first.tensor, self._first.tensor.device.type, align=None)
        if guarded.role is Role.OUTPUT:
            self.second.bytes.fill_(SECOND_POISON)
        else:
            self.second.bytes.copy_(self._first.bytes)

    def relocate(self, view: Tensor) -> Tensor:
        """The same view of the copy."""
        if view is self._first.tensor:
            return self.second.tensor
        rest = self.second.bytes[view.data_ptr() - self._first.bytes.data_ptr() :]
        rest = rest[: len(rest) - len(rest) % view.element_size()]
        return rest.view(view.dtype).as_strided(view.shape, view.stride())

    def check_writes(self) -> None:
        __tracebackhide__ = True
        for allocation in (self._first, self.second):
            allocation.check_canaries(self.guarded.name)
            if self._before is not None and not torch.equal(allocation.bytes, self._before):
                at = first_of(allocation.by_element(allocation.bytes != self._before).any(-1))
                raise DeviceFault(f"the kernel wrote to {self.guarded.name}, at {list(at)}")

    def check_results(self, *, atomics: bool) -> None:
        __tracebackhide__ = True
        guarded = self.guarded
        # Equal bytes pass both checks below, so a large tensor need not be copied to the CPU.
        if guarded.role is Role.INPUT or torch.equal(self._first.bytes, self.second.bytes):
            return
        first, second = elements.stored(self._first.tensor), elements.stored(self.second.tensor)
        if guarded.role is Role.OUTPUT:
            poisoned = (self._first.bytes == POISON) & (self.second.bytes == SECOND_POISON)
            unwritten = self._first.by_element(poisoned).all(-1).cpu()
            if guarded.unspecified is not None:
                unwritten &= ~guarded.unspecified
            if unwritten.any():
                raise AssertionError(
                    f"{guarded.name} is not written at {list(first_of(unwritten))} "
                    f"({int(unwritten.sum())} of {unwritten.numel()} unwritten)"
                )
        if not atomics:
            if guarded.unspecified is not None:
                first, second = (elements.zeroed(t, guarded.unspecified) for t in (first, second))
            if guarded.any_order:
                first, second = (
                    elements.sorted_by(t, elements.words(t).unbind(-1)) for t in (first, second)
                )
            assert_repeats(first, second, guarded.name)


def assert_repeats(first: Tensor, second: Tensor, name: str) -> None:
    __tracebackhide__ = True
    if (differs := (elements.words(first) != elements.words(second)).any(-1)).any():
        at = first_of(differs)
        before, after = elements.texts(first[at], second[at])
        raise AssertionError(
            f"a second launch changes {name} at {list(at)}: {before}, then {after} "
            f"({int(differs.sum())} of {differs.numel()} differ). "
            "That is a race, a read of unwritten memory, or atomics that the case does not declare"
        )


def span(tensor: Tensor) -> int:
    """The size in elements of the memory from a tensor's first element to its last."""
    reach = zip(tensor.shape, tensor.stride(), strict=True)
    return 1 + sum((size - 1) * stride for size, stride in reach) if tensor.numel() else 0


def filled(tensor: Tensor, values: Tensor) -> Tensor:
    """Copy in `values`, which has the same strides. A plain `copy_` refuses a stride of 0."""
    once = tuple(slice(None) if stride else slice(1) for stride in tensor.stride())
    tensor[once].copy_(values.detach()[once])
    return tensor
