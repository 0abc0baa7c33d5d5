"""The `gpu` fixture: builds a kernel, gives it tensors, launches it and checks the aftermath."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NoReturn, TypeVar

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from kernelgate.endings import DeviceFault, Ended
from kernelgate.errors import MachineError
from kernelgate.machine import Target
from kernelgate.outcomes import Outcome, Phase
from kernelgate.phases import phase

T = TypeVar("T")


class Gpu:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._device = "cuda" if target.runs else "cpu"
        self._inputs: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._built = self._launched = False
        if target.runs:
            if not torch.cuda.is_available():
                raise MachineError(f"there is a GPU, but torch {torch.__version__} cannot use it")
            torch.cuda.synchronize()  # Creates the context now, outside the launch's deadline.

    def build(self, builder: Callable[..., T], **constants: Hashable) -> T:
        """Call `builder(**constants)` as the compile phase, once for each set of constants."""
        __tracebackhide__ = True
        with phase(Phase.COMPILE):
            kernel: T = _build(builder, **constants)
        self._built = True
        return kernel

    def input(self, values: torch.Tensor) -> torch.Tensor:
        """A copy on the GPU, which must come back unchanged."""
        tensor = self.inout(values)
        self._inputs.append((tensor, _bytes(tensor).clone()))
        return tensor

    def inout(self, values: torch.Tensor) -> torch.Tensor:
        """A copy on the GPU, for the kernel to update in place."""
        return values.detach().to(self._device, copy=True, memory_format=torch.contiguous_format)

    def output(self, *shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        """Poisoned, so that an element that the kernel leaves out is wrong."""
        poison = torch.nan if dtype.is_floating_point else torch.iinfo(dtype).max // 3
        return torch.full(shape, poison, dtype=dtype, device=self._device)

    def launch(self, kernel: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """Run a built kernel and wait for it. With no GPU for it, the case ends here."""
        __tracebackhide__ = True
        if not self.target.runs:
            self._end_unrun()
        result = kernel(*args, **kwargs)
        torch.cuda.synchronize()
        self._launched = True
        for number, (tensor, before) in enumerate(self._inputs, 1):
            if not torch.equal(_bytes(tensor), before):
                raise DeviceFault(f"the kernel wrote to input {number} {list(tensor.shape)}")
        return result

    def call(self, function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """Launch a library function that compiles for itself.

        With no GPU it is called on fake tensors, on which it must compile and not launch.
        """
        __tracebackhide__ = True
        if not self.target.runs:
            with phase(Phase.COMPILE), FakeTensorMode():
                function(*map(_fake, args), **{key: _fake(value) for key, value in kwargs.items()})
            self._built = True
        return self.launch(function, *args, **kwargs)

    def conclude(self) -> None:
        """A case that returns without a launch has not passed."""
        if not self._launched:
            self._end_unrun()

    def _end_unrun(self) -> NoReturn:
        __tracebackhide__ = True
        if not self._built:
            raise RuntimeError("the case has built nothing: use gpu.build or gpu.call")
        why = "it has no launch" if self.target.runs else f"there is no {self.target.arch} GPU here"
        raise Ended(Outcome.COMPILED, why)


@functools.cache
def _build(builder: Callable[..., Any], /, **constants: Hashable) -> Any:
    return builder(**constants)


def _fake(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="cuda")


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().reshape(-1).view(torch.uint8)
