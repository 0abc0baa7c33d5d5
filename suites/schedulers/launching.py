"""Compiles a CuTe DSL function whose arguments are int32 arrays and integers."""

from collections.abc import Callable
from typing import Any

import cutlass.cute as cute
import torch
from cutlass import Int32
from cutlass.cute.runtime import make_ptr

Kernel = Callable[..., None]


def compile_kernel(function: Any, *, arrays: int, integers: int) -> Kernel:
    """Sizes stay run-time arguments, so one kernel serves every grid."""
    compiled = cute.compile(
        function, *(_pointer(0) for _ in range(arrays)), *(Int32(0) for _ in range(integers))
    )

    def launch(*args: torch.Tensor | int) -> None:
        compiled(*(Int32(a) if isinstance(a, int) else _pointer(a.data_ptr()) for a in args))

    return launch


def array(pointer: cute.Pointer, size: Int32 | int) -> cute.Tensor:
    return cute.make_tensor(pointer, cute.make_layout(size))


def _pointer(address: int) -> Any:
    return make_ptr(Int32, address, cute.AddressSpace.gmem, assumed_align=4)
