"""Ways to reach an unsigned element, each of which must leave it unsigned.

MLIR's integers have no sign, so the DSL has to hand it on from object to object:
https://github.com/NVIDIA/cutlass/issues/3212
"""

from collections.abc import Callable
from typing import Any

import cutlass.cute as cute
import cutlass.utils
import torch
from cutlass import Int32, Int64, Uint32

from kernelgate.suites.language.cute_probes.launching import Kernel, array, compile_kernel
from kernelgate.testing import Gpu, assert_exact

_VALUE = 2**32 - 7


def _held_in(tensor: cute.Tensor, x: cute.Tensor) -> Any:
    tensor[0] = x[0]
    return tensor[0]


def _partitioned(x: cute.Tensor) -> Any:
    atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), Uint32)
    tiled = cute.make_tiled_copy_tv(atom, cute.make_layout((1, 1)), cute.make_layout((1, 2)))
    return tiled.get_slice(0).partition_S(x)[0]


@cute.jit
def _carried(x: cute.Tensor) -> Any:
    value = Uint32(0)
    for i in range(Int32(x[0] & 1)):
        value = Uint32(x[i])
    return value


@cute.jit
def _written_in_branch(x: cute.Tensor) -> Any:
    registers = cute.make_rmem_tensor(1, Uint32)
    registers[0] = Uint32(0)
    if x[0] != 0:
        registers[0] = Uint32(x[0])
    return registers[0]


VIEWS: dict[str, Callable[[Any], Any]] = {
    "element": lambda x: x[0],
    "slice": lambda x: x[1, None][0],
    "local_tile": lambda x: cute.local_tile(x, (2, 2), (1, 0))[0],
    "zipped_divide": lambda x: cute.zipped_divide(x, (2, 2))[0],
    "group_modes": lambda x: cute.group_modes(x, 0, 2)[0],
    "domain_offset": lambda x: cute.domain_offset((1, 1), x)[0],
    "pointer_sum": lambda x: array(x.iterator + 1, 1)[0],
    "partition": _partitioned,
    "vector": lambda x: x.load()[None, 1][0],
    "registers": lambda x: _held_in(cute.make_rmem_tensor(4, Uint32), x),
    "registers_like": lambda x: _held_in(cute.make_rmem_tensor_like(x), x),
    "shared": lambda x: _held_in(
        cutlass.utils.SmemAllocator().allocate_tensor(Uint32, x.layout), x
    ),
    "carried": _carried,
    "written_in_branch": _written_in_branch,
}


def check_view(gpu: Gpu, name: str) -> None:
    kernel = gpu.build(_build, name)
    out = gpu.output(1, dtype=torch.int64)
    gpu.launch(kernel, gpu.input(torch.full((4, 4), _VALUE).int()), out)
    assert_exact(out, torch.tensor([_VALUE]), name)


def _build(name: str) -> Kernel:
    return compile_kernel(_widen, "int32", "int64", threads=1, name=name)


def _widen(x: cute.Pointer, out: cute.Pointer, name: str) -> None:
    array(out, 1)[0] = VIEWS[name](cute.recast_tensor(array(x, 4, 4), Uint32)).to(Int64)
