"""Makes a kernel of a `cute.jit` function whose arguments are pointers and numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cutlass
import cutlass.cute as cute
import torch
from cutlass import Int32
from cutlass.cute.runtime import make_ptr

Kernel = Callable[..., None]

#: The DSL's types under torch's names, which are those of the case ids.
TYPES = {
    "int4": cutlass.Int4,
    "int8": cutlass.Int8,
    "uint8": cutlass.Uint8,
    "int16": cutlass.Int16,
    "uint16": cutlass.Uint16,
    "int32": cutlass.Int32,
    "uint32": cutlass.Uint32,
    "int64": cutlass.Int64,
    "uint64": cutlass.Uint64,
    "float8_e4m3fn": cutlass.Float8E4M3FN,
    "float8_e5m2": cutlass.Float8E5M2,
    "float16": cutlass.Float16,
    "bfloat16": cutlass.BFloat16,
    "float32": cutlass.Float32,
    "float64": cutlass.Float64,
}

# It moved in 4.6.
_GLOBAL = (getattr(cutlass, "AddressSpace", None) or cute.AddressSpace).gmem


def compile_kernel(
    body: Any,
    *kinds: str | type[int],
    threads: int = 32,
    cluster: int = 1,
    prepare: Callable[..., tuple[Any, ...]] = lambda *arguments: arguments,
    options: str = "",
    **constants: Any,
) -> Kernel:
    """Every thread runs `body(*prepare(*arguments), **constants)`; `prepare` runs on the host.

    A kind is `int`, or a type's name for a 16-byte aligned pointer. The launch also takes `blocks`.
    """
    host = _Host(partial(body, **constants), prepare, threads, cluster)

    def convert(values: Any) -> tuple[Any, ...]:
        return tuple(
            make_ptr(TYPES[kind], value, _GLOBAL, assumed_align=16)
            if isinstance(kind, str)
            else Int32(value)
            for kind, value in zip(kinds, values, strict=True)
        )

    compiled = cute.compile(host, convert([0] * len(kinds)), Int32(1), options=options)

    def launch(*args: torch.Tensor | int, blocks: int = 1) -> None:
        compiled(convert(a if isinstance(a, int) else a.data_ptr() for a in args), Int32(blocks))

    return launch


def array(pointer: cute.Pointer, *shape: Any) -> cute.Tensor:
    """Row-major, as torch lays it out."""
    order = tuple(reversed(range(len(shape))))
    return cute.make_tensor(pointer, cute.make_ordered_layout(shape, order))


def thread() -> Int32:
    """The thread's number in the whole grid."""
    block = cute.arch.block_idx()[0]
    return Int32(block * cute.arch.block_dim()[0] + cute.arch.thread_idx()[0])


@dataclass(frozen=True, repr=False)  # The DSL would put it in the name of the kernel.
class _Host:
    body: Any
    prepare: Any
    threads: int
    cluster: int

    @cute.jit
    def __call__(self, arguments: tuple[Any, ...], blocks: Int32) -> None:
        self.kernel(self.prepare(*arguments)).launch(
            grid=(blocks, 1, 1),
            block=(self.threads, 1, 1),
            cluster=(self.cluster, 1, 1) if self.cluster > 1 else None,
        )

    @cute.kernel
    def kernel(self, arguments: tuple[Any, ...]) -> None:
        self.body(*arguments)
