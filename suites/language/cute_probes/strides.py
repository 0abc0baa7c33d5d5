"""Copies that choose their own vector width, between awkward layouts and through swizzles."""

import cutlass
import cutlass.cute as cute
import cutlass.utils
import torch
from cutlass import Constexpr, const_expr

from kernelgate.suites.language.cute_probes.launching import TYPES, Kernel, array, compile_kernel
from kernelgate.suites.language.cute_probes.values import dtype_of
from kernelgate.testing import Gpu, assert_exact

#: A shape, the strides of the source and of the target, and how far both start from alignment.
LAYOUTS = {
    "dense": ((4, 8), (8, 1), (8, 1), 0),
    "transposed": ((4, 8), (8, 1), (1, 4), 0),
    "six": ((2, 3), (1, 2), (1, 2), 0),
    "odd_pitch": ((3, 8), (9, 1), (10, 1), 0),
    "every_other": ((4, 4), (8, 2), (4, 1), 0),
    "broadcast": ((4, 8), (0, 1), (8, 1), 0),
    "one_row": ((1, 8), (0, 1), (3, 1), 0),
    "misaligned": ((2, 8), (8, 1), (8, 1), 1),
}
#: Rows of one whole vector, of which the second is not aligned for one.
UNALIGNED_ROW = {
    "source": ((2, 4), (5, 1), (4, 1), 0),
    "target": ((2, 4), (4, 1), (5, 1), 0),
}
_ALL = LAYOUTS | UNALIGNED_ROW
_ROOM = 48
_TILE = (16, 64)


def check_layouts(gpu: Gpu, dtype: str, way: str, names: tuple[str, ...]) -> None:
    """Each layout, into registers and out again. The gaps of the target stay as they are."""
    kernel = gpu.build(_build_layouts, dtype, way, names)
    values = torch.arange(1, _ROOM + 1).to(dtype_of(dtype))
    out = gpu.inout(torch.zeros(len(names), _ROOM, dtype=values.dtype))
    gpu.launch(kernel, gpu.input(values), out)
    for name, got in zip(names, out, strict=True):
        shape, source, target, offset = _ALL[name]
        want = torch.zeros_like(values)
        want.as_strided(shape, target, offset).copy_(values.as_strided(shape, source, offset))
        assert_exact(got, want, name)


def check_swizzle(gpu: Gpu, dtype: str, bits: int, carrier: str, way: str) -> None:
    """A swizzle of 16-byte units, held by the `layout` or by the `pointer`, read back without it.

    Each thread makes several steps along a row: https://github.com/NVIDIA/cutlass/issues/3160
    """
    kernel = gpu.build(_build_swizzle, dtype, bits, carrier, way)
    values = torch.randint(-128, 128, _TILE).to(dtype_of(dtype))
    out = gpu.output(values.numel(), dtype=values.dtype)
    gpu.launch(kernel, gpu.input(values), out)
    address = torch.arange(values.numel()) * values.element_size()
    address ^= (address >> 7) % 2**bits << 4
    assert_exact(out, values.flatten()[address // values.element_size()])


def _build_layouts(dtype: str, way: str, names: tuple[str, ...]) -> Kernel:
    return compile_kernel(_through_registers, dtype, dtype, threads=1, way=way, names=names)


def _build_swizzle(dtype: str, bits: int, carrier: str, way: str) -> Kernel:
    constants = {"dtype": TYPES[dtype], "bits": bits, "carrier": carrier, "way": way}
    return compile_kernel(_through_swizzle, dtype, dtype, threads=16, **constants)


def _move(way: str, source: cute.Tensor, target: cute.Tensor) -> None:
    if way == "load_store":
        target.store(source.load())
    elif way == "atom":
        atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), source.element_type)
        cute.copy(atom, source, target)
    else:
        getattr(cute, way)(source, target)


def _through_registers(
    x: cute.Pointer, out: cute.Pointer, way: str, names: tuple[str, ...]
) -> None:
    for row, name in enumerate(names):
        shape, source, target, offset = _ALL[name]
        given = cute.make_tensor(x + offset, cute.make_layout(shape, stride=source))
        result = cute.make_tensor(
            out + (row * _ROOM + offset), cute.make_layout(shape, stride=target)
        )
        registers = cute.make_rmem_tensor_like(result)
        _move(way, given, registers)
        _move(way, registers, result)


@cute.jit
def _through_swizzle(
    x: cute.Pointer,
    out: cute.Pointer,
    dtype: Constexpr,
    bits: Constexpr,
    carrier: Constexpr,
    way: Constexpr,
) -> None:
    unit, size = 128 // dtype.width, _TILE[0] * _TILE[1]
    raw = cutlass.utils.SmemAllocator().allocate_tensor(dtype, cute.make_layout(size), 1024)
    plain = cute.make_ordered_layout(_TILE, (1, 0))
    if const_expr(carrier == "pointer"):
        pointer = cute.recast_ptr(raw.iterator, cute.make_swizzle(bits, 4, 3), dtype)
        swizzled = cute.make_tensor(pointer, plain)
    else:
        swizzle = cute.make_swizzle(bits, unit.bit_length() - 1, 3)
        swizzled = cute.make_tensor(raw.iterator, cute.make_composed_layout(swizzle, 0, plain))
    atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), dtype, num_bits_per_copy=128)
    threads = cute.make_ordered_layout((8, 2), (1, 0))
    tiled = cute.make_tiled_copy_tv(atom, threads, cute.make_layout((1, unit)))
    me = cute.arch.thread_idx()[0]
    mine = tiled.get_slice(me)
    source, target = mine.partition_S(array(x, *_TILE)), mine.partition_D(swizzled)
    if const_expr(way == "tiled"):
        cute.copy(tiled, source, target)
    else:
        _move(way, source, target)
    cute.arch.sync_threads()
    result = array(out, size)
    for i in range(me, size, 16):
        result[i] = raw[i]
