"""A kernel's tensor in guarded memory, and what a launch may not do to it."""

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
#: Fills an output before the second launch. What still holds both poisons was never written.
SECOND_POISON = 0x7F


class Role(Enum):
    INPUT = auto()
    OUTPUT = auto()
    INOUT = auto()


class Placed:
    """A tensor that ends at an unmapped page, up to its alignment, or starts at one."""

    def __init__(self, like: Tensor, device: str, align: int | None) -> None:
        """It has the strides of `like`. With `align` None it starts at the page.

        All of its stretch begins as poison, and the gaps between its elements must stay so.
        """
        size = span(like) * like.element_size()
        self.stretch = pages.take(size, device).fill_(POISON)
        self._start = (len(self.stretch) - size) // align * align if align else 0
        #: From its first element to its last, with the gaps.
        self.bytes = self.stretch[self._start : self._start + size]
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
        touched = self.stretch != POISON
        self.by_element(touched[self._start :]).fill_(False)
        if touched.any():
            element = (first_of(touched)[0] - self._start) // self.tensor.element_size()
            raise DeviceFault(f"the kernel wrote outside {name}, at its flat index {element}")


@dataclass
class Guarded:
    name: str
    role: Role
    placed: Placed
    #: True where the kernel may leave an output unwritten, or write anything.
    unspecified: Tensor | None = None
    #: The order along the last axis may differ between launches.
    any_order: bool = False


class Twins:
    """One tensor over the two launches: as the case holds it, and a copy that starts at a page."""

    def __init__(self, guarded: Guarded) -> None:
        self.guarded, self._first = guarded, guarded.placed
        self._before = self._first.bytes.clone() if guarded.role is Role.INPUT else None
        self.second = Placed(self._first.tensor, self._first.tensor.device.type, align=None)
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
        for placed in (self._first, self.second):
            placed.check_canaries(self.guarded.name)
            if self._before is not None and not torch.equal(placed.bytes, self._before):
                at = first_of(placed.by_element(placed.bytes != self._before).any(-1))
                raise DeviceFault(f"the kernel wrote to {self.guarded.name}, at {list(at)}")

    def check_results(self, *, atomics: bool) -> None:
        __tracebackhide__ = True
        guarded = self.guarded
        # Equal bytes repeat, and cannot hold both poisons. This spares a large tensor the CPU.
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
    """How many elements' room there is from a tensor's first element to the end of its last."""
    reach = zip(tensor.shape, tensor.stride(), strict=True)
    return 1 + sum((size - 1) * stride for size, stride in reach) if tensor.numel() else 0


def filled(tensor: Tensor, values: Tensor) -> Tensor:
    """`tensor`, with the values of another of the same strides. `copy_` refuses a stride of 0."""
    once = tuple(slice(None) if stride else slice(1) for stride in tensor.stride())
    tensor[once].copy_(values.detach()[once])
    return tensor
