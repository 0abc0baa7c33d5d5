"""The `gpu` fixture's class: builds a kernel, gives it guarded tensors, and launches it twice."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_leaves, tree_map_only

from kernelgate.case import hooks, kernel_log
from kernelgate.case.endings import Ended
from kernelgate.case.phases import phase
from kernelgate.checks.memory import pages, shared_memory
from kernelgate.checks.memory.guarded import (
    Allocation,
    Guarded,
    Role,
    TensorPair,
    assert_repeats,
    filled,
)
from kernelgate.checks.memory.unguarded import StorageCopies, views_memory, with_flags
from kernelgate.errors import MachineError
from kernelgate.machine import driver
from kernelgate.machine.hardware import CPU, Target
from kernelgate.records.outcomes import Outcome, Phase

T = TypeVar("T")

#: Enough for TMA and for the widest vector load.
ALIGN = 16


@dataclass(frozen=True)
class Replay:
    """A launch on copies of its tensors, which can be made again after the case's checks."""

    launch: Callable[[], object]
    #: Each tensor that the launch may update in place, with its initial values.
    initial: list[tuple[Tensor, Tensor]]

    def reset(self) -> None:
        for tensor, values in self.initial:
            tensor.copy_(values)


class Gpu:
    def __init__(self, target: Target) -> None:
        self.target = target
        #: Another thread is creating the context, and a build does not wait for it.
        self._opening = driver.is_opening()
        #: How many launches to keep as `replays`.
        self.max_replays = 0
        self.replays: list[Replay] = []
        self._device = "cuda" if target.runs_on_gpu else "cpu"
        self._tensors: list[Guarded] = []
        self._built = self._launched = False
        if self._device == "cuda":
            if not torch.cuda.is_available():
                raise MachineError(f"there is a GPU, but torch {torch.__version__} cannot use it")
            if not self._opening:
                self._synchronize()  # Creates the context now, outside the launch's deadline.

    def build(self, builder: Callable[..., T], /, *args: Hashable, **constants: Hashable) -> T:
        """Call the builder as the compile phase, once in a process for the same arguments."""
        __tracebackhide__ = True
        with phase(Phase.COMPILE):
            kernel: T = _build(builder, *args, **constants)
        self._built = True
        self._await_context()
        return kernel

    def input(self, values: Tensor, *, align: int = ALIGN) -> Tensor:
        """A guarded copy with the same strides, which must come back unchanged."""
        return filled(self._place(Role.INPUT, values, align).allocation.tensor, values)

    def inout(self, values: Tensor, *, align: int = ALIGN) -> Tensor:
        """A guarded copy with the same strides, for the kernel to update in place."""
        return filled(self._place(Role.INOUT, values, align).allocation.tensor, values)

    def output(
        self,
        *shape: int,
        dtype: torch.dtype = torch.float32,
        align: int = ALIGN,
        unspecified: Tensor | None = None,
        any_order: bool = False,
    ) -> Tensor:
        """A guarded, poisoned tensor. The kernel must write all but the mask `unspecified`."""
        guarded = self._place(Role.OUTPUT, torch.empty(shape, dtype=dtype, device="meta"), align)
        guarded.unspecified, guarded.any_order = unspecified, any_order
        return guarded.allocation.tensor

    def launch(
        self, kernel: Callable[..., T], /, *args: Any, atomics: bool = False, **kwargs: Any
    ) -> T:
        """Run a built kernel, then again on copies. With no GPU for it, the case ends here.

        The two launches must agree bit for bit, unless the kernel uses floating-point `atomics`.
        """
        __tracebackhide__ = True
        if not self.target.runs:
            self._end_as_compiled()
        self._await_context()
        given = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        given += [each.grad for each in given if each.is_leaf and each.grad is not None]
        pairs = [
            TensorPair(each) for each in self._tensors if any(map(each.allocation.holds, given))
        ]
        copies, updated = _copies(given, pairs)
        second_args, second_kwargs = tree_map_only(Tensor, lambda t: copies[id(t)], (args, kwargs))
        on_copies = functools.partial(kernel, *second_args, **second_kwargs)
        if len(self.replays) < self.max_replays:
            self.replays.append(Replay(on_copies, [(each, each.clone()) for each in updated]))
        result = self._run(functools.partial(kernel, *args, **kwargs), shared_memory.NAN)
        again = self._run(on_copies, shared_memory.INFINITY)
        self._launched = True
        for pair in pairs:
            pair.check_writes()
        for pair in pairs:
            pair.check_results(atomics=atomics)
            if pair.guarded.role is Role.OUTPUT:
                pair.guarded.role = Role.INOUT  # The next kernel of a chain may read it.
        returned = zip(tree_leaves(result), tree_leaves(again), strict=True)
        for number, (first, second) in enumerate(returned, 1):
            if atomics or not isinstance(first, Tensor) or any(first is each for each in given):
                continue
            if not any(pair.guarded.allocation.holds(first) for pair in pairs):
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

    def require_launch(self) -> None:
        """End a case with no launch as `compiled`, unless it is for the CPU and built nothing."""
        if not self._launched and (self._built or self.target.arch != CPU):
            self._end_as_compiled()

    def release(self) -> None:
        self.replays.clear()
        self._tensors.clear()
        pages.trim()

    def _await_context(self) -> None:
        if self._opening:
            self._opening = False
            with phase(Phase.IMPORT):
                driver.wait_until_open()  # torch calls `setenv` from C++ as it initialises CUDA.
                self._synchronize()

    def _place(self, role: Role, like: Tensor, align: int) -> Guarded:
        self._await_context()
        if align < like.element_size() or align & (align - 1):
            raise ValueError(f"align={align} is not a power of two of at least an element's size")
        number = 1 + sum(each.name.startswith(role.name.lower()) for each in self._tensors)
        name = f"{role.name.lower()} {number} (shape {list(like.shape)})"
        self._tensors.append(Guarded(name, role, Allocation(like, self._device, align)))
        return self._tensors[-1]

    def _run(self, launch: Callable[[], T], poison: int) -> T:
        __tracebackhide__ = True
        if self._device == "cuda":
            self._synchronize()
            shared_memory.fill(poison)
        result = hooks.launch(None, launch)
        self._synchronize()
        return result

    def _synchronize(self) -> None:
        if self._device == "cuda":
            torch.cuda.synchronize()

    def _end_as_compiled(self) -> NoReturn:
        __tracebackhide__ = True
        if not self._built:
            raise RuntimeError("the case has built nothing: use gpu.build or gpu.call")
        why = "it has no launch" if self.target.runs else f"there is no {self.target.arch} GPU here"
        raise Ended(Outcome.COMPILED, why)


def _copies(given: list[Tensor], pairs: list[TensorPair]) -> tuple[dict[int, Tensor], list[Tensor]]:
    """Return each tensor's copy for the second launch, by `id`, and the memory it may update."""
    owners = {id(t): pair for pair in pairs for t in given if pair.guarded.allocation.holds(t)}
    storages = StorageCopies(t for t in given if views_memory(t) and id(t) not in owners)
    updated = [pair.second.bytes for pair in pairs if pair.guarded.role is Role.INOUT]
    copies = {}
    for key, tensor in {id(each): each for each in given}.items():
        if views_memory(tensor):
            copies[key] = with_flags(owners.get(key, storages).relocate(tensor), tensor)
        else:
            copies[key] = tensor.detach().clone().requires_grad_(tensor.requires_grad)
            updated.append(copies[key].detach())
    for tensor in given:
        if tensor.is_leaf and id(tensor.grad) in copies:
            copies[id(tensor)].grad = copies[id(tensor.grad)]
    return copies, updated + storages.buffers


@kernel_log.cache
def _build(builder: Callable[..., Any], /, *args: Hashable, **constants: Hashable) -> Any:
    return builder(*args, **constants)


def _fake(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="cuda")
