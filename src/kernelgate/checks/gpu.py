"""The `gpu` fixture: builds a kernel, gives it guarded tensors, and launches it twice."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_leaves, tree_map_only

from kernelgate.checks import pages, shared_memory
from kernelgate.checks.guarded import (
    Guarded,
    Placed,
    Role,
    Twins,
    assert_repeats,
)
from kernelgate.code import ledger
from kernelgate.endings import Ended
from kernelgate.errors import MachineError
from kernelgate.machine import CPU, Target
from kernelgate.outcomes import Outcome, Phase
from kernelgate.phases import phase

T = TypeVar("T")

#: Enough for TMA and for the widest vector load.
ALIGN = 16


@dataclass(frozen=True)
class Replay:
    """A launch on copies of its tensors, which can be made again after the case's checks."""

    launch: Callable[[], object]
    #: Each tensor that it may update in place, with the values that it started from.
    starts: list[tuple[Tensor, Tensor]]

    def reset(self) -> None:
        for tensor, values in self.starts:
            tensor.copy_(values)


class Gpu:
    def __init__(self, target: Target, *, opening: bool = False) -> None:
        """With `opening`, another thread is creating the context, and a build does not wait."""
        self.target, self._opening = target, opening
        #: How many launches to keep as `replays`.
        self.keep = 0
        self.replays: list[Replay] = []
        self._kept: list[Tensor] = []
        self._device = "cuda" if target.runs and target.arch != CPU else "cpu"
        self._tensors: list[Guarded] = []
        self._built = self._launched = False
        if self._device == "cuda":
            if not torch.cuda.is_available():
                raise MachineError(f"there is a GPU, but torch {torch.__version__} cannot use it")
            if not opening:
                self._wait()  # Creates the context now, outside the launch's deadline.

    def build(self, builder: Callable[..., T], /, *args: Hashable, **constants: Hashable) -> T:
        """Call the builder as the compile phase, once in a process for the same arguments."""
        __tracebackhide__ = True
        with phase(Phase.COMPILE):
            kernel: T = _build(builder, *args, **constants)
        self._built = True
        self._open()
        return kernel

    def input(self, values: Tensor, *, align: int = ALIGN) -> Tensor:
        """A guarded copy, which must come back unchanged."""
        return self._place(Role.INPUT, values, align).placed.tensor.copy_(values.detach())

    def inout(self, values: Tensor, *, align: int = ALIGN) -> Tensor:
        """A guarded copy, for the kernel to update in place."""
        return self._place(Role.INOUT, values, align).placed.tensor.copy_(values.detach())

    def output(
        self,
        *shape: int,
        dtype: torch.dtype = torch.float32,
        align: int = ALIGN,
        unspecified: Tensor | None = None,
        any_order: bool = False,
    ) -> Tensor:
        """Guarded and poisoned. Every element outside the mask `unspecified` must be written."""
        guarded = self._place(Role.OUTPUT, torch.empty(shape, dtype=dtype, device="meta"), align)
        guarded.unspecified, guarded.any_order = unspecified, any_order
        return guarded.placed.tensor

    def launch(
        self, kernel: Callable[..., T], /, *args: Any, atomics: bool = False, **kwargs: Any
    ) -> T:
        """Run a built kernel, then again on copies. With no GPU for it, the case ends here.

        The two must agree bit for bit, unless the kernel uses floating-point `atomics`.
        """
        __tracebackhide__ = True
        if not self.target.runs:
            self._end_unrun()
        self._open()
        given = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        twins = [Twins(each) for each in self._tensors if any(map(each.placed.holds, given))]

        updated = [pair.second.bytes for pair in twins if pair.guarded.role is Role.INOUT]

        @functools.cache
        def copy_of(tensor: Tensor) -> Tensor:
            if owner := next((pair for pair in twins if pair.guarded.placed.holds(tensor)), None):
                return owner.relocate(tensor)
            copy = tensor.clone()
            updated.append(copy.detach())
            return copy

        second_args, second_kwargs = tree_map_only(Tensor, copy_of, (args, kwargs))
        on_copies = functools.partial(kernel, *second_args, **second_kwargs)
        if kept := len(self.replays) < self.keep:
            self.replays.append(Replay(on_copies, [(each, each.clone()) for each in updated]))
        result = self._run(functools.partial(kernel, *args, **kwargs), shared_memory.NAN)
        again = self._run(on_copies, shared_memory.INFINITY)
        self._launched = True
        for pair in twins:
            pair.check_writes()
        for pair in twins:
            pair.check_results(atomics=atomics)
            (self._kept.append if kept else pages.give_back)(pair.second.stretch)
            if pair.guarded.role is Role.OUTPUT:
                pair.guarded.role = Role.INOUT  # The next kernel of a chain may read it.
        returned = zip(tree_leaves(result), tree_leaves(again), strict=True)
        for number, (first, second) in enumerate(returned, 1):
            is_new = isinstance(first, Tensor) and not any(first is each for each in given)
            if is_new and not atomics:
                assert_repeats(first, second, f"returned tensor {number}")
        return result

    def call(
        self, function: Callable[..., T], /, *args: Any, atomics: bool = False, **kwargs: Any
    ) -> T:
        """Launch a library function that compiles for itself.

        With no GPU it is called on fake tensors, on which it must compile and not launch.
        """
        __tracebackhide__ = True
        if not self.target.runs:
            with phase(Phase.COMPILE), FakeTensorMode():
                fake_args, fake_kwargs = tree_map_only(Tensor, _fake, (args, kwargs))
                function(*fake_args, **fake_kwargs)
            self._built = True
        return self.launch(function, *args, atomics=atomics, **kwargs)

    def conclude(self) -> None:
        """Without a launch, only a case for the CPU that built no kernel can pass."""
        if not self._launched and (self._built or self.target.arch != CPU):
            self._end_unrun()

    def release(self) -> None:
        self.replays.clear()
        while self._kept:
            pages.give_back(self._kept.pop())
        while self._tensors:
            pages.give_back(self._tensors.pop().placed.stretch)

    def _open(self) -> None:
        if self._opening:
            self._opening = False
            with phase(Phase.IMPORT):
                self._wait()

    def _place(self, role: Role, like: Tensor, align: int) -> Guarded:
        self._open()
        if align < like.element_size() or align & (align - 1):
            raise ValueError(f"align={align} is not a power of two of at least an element's size")
        number = 1 + sum(each.name.startswith(role.name.lower()) for each in self._tensors)
        name = f"{role.name.lower()} {number} (shape {list(like.shape)})"
        self._tensors.append(Guarded(name, role, Placed(like, self._device, align)))
        return self._tensors[-1]

    def _run(self, launch: Callable[[], T], poison: int) -> T:
        __tracebackhide__ = True
        if self._device == "cuda":
            self._wait()
            shared_memory.fill(poison)
        result = launch()
        self._wait()
        return result

    def _wait(self) -> None:
        if self._device == "cuda":
            torch.cuda.synchronize()

    def _end_unrun(self) -> NoReturn:
        __tracebackhide__ = True
        if not self._built:
            raise RuntimeError("the case has built nothing: use gpu.build or gpu.call")
        why = "it has no launch" if self.target.runs else f"there is no {self.target.arch} GPU here"
        raise Ended(Outcome.COMPILED, why)


@ledger.cache
def _build(builder: Callable[..., Any], /, *args: Hashable, **constants: Hashable) -> Any:
    return builder(*args, **constants)


def _fake(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="cuda")
