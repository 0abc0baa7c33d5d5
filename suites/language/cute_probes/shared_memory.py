"""Buffers of awkward sizes in shared memory, all of them live at once."""

from typing import Any

import cutlass.cute as cute
import cutlass.utils
import torch
from cutlass import Constexpr, Float16, Float64, Int8, Int32

from kernelgate.suites.language.cute_probes.launching import Kernel, array, compile_kernel
from kernelgate.testing import Gpu, assert_exact

THREADS = 96


def _buffers(last: int) -> list[tuple[Any, int, int]]:
    """Each one's type, elements and alignment."""
    return [(Int8, 3, 1), (Float64, 5, 8), (Float16, 33, 128), (Int8, 1, 1), (Int32, last, 1024)]


def check_buffers(gpu: Gpu, way: str, last: int) -> None:
    """Allocated as `tensors`, `bytes` or one `struct`. Another thread reads each element back."""
    kernel = gpu.build(_build, way, last)
    sizes = [size for _, size, _ in _buffers(last)]
    values = torch.randint(1, 100, (sum(sizes),)).int()
    out, misalignment = (gpu.output(size, dtype=torch.int32) for size in (len(values), len(sizes)))
    gpu.launch(kernel, gpu.input(values), out, misalignment)
    assert_exact(out, torch.cat([part.flip(0) for part in torch.split(values, sizes)]))
    assert_exact(misalignment, torch.zeros(len(sizes)), "misalignment")


def _build(way: str, last: int) -> Kernel:
    return compile_kernel(_mirror, "int32", "int32", "int32", threads=THREADS, way=way, last=last)


def _allocate(way: str, last: int) -> list[cute.Tensor]:
    memory, buffers = cutlass.utils.SmemAllocator(), _buffers(last)
    if way == "tensors":
        return [memory.allocate_tensor(t, cute.make_layout(n), align) for t, n, align in buffers]
    if way == "bytes":
        starts = [memory.allocate(n * t.width // 8, align) for t, n, align in buffers]
        pairs = zip(starts, buffers, strict=True)
        return [array(cute.recast_ptr(start, dtype=t), n) for start, (t, n, _) in pairs]
    fields = {
        f"field{number}": cute.struct.Align[cute.struct.MemRange[t, n], align]
        for number, (t, n, align) in enumerate(buffers)
    }
    storage = memory.allocate(cute.struct(type("Storage", (), {"__annotations__": fields})))
    pairs = zip(fields, buffers, strict=True)
    return [getattr(storage, name).get_tensor(cute.make_layout(n)) for name, (_, n, _) in pairs]


@cute.jit
def _mirror(
    x: cute.Pointer, out: cute.Pointer, misalignment: cute.Pointer, way: Constexpr, last: Constexpr
) -> None:
    buffers, me = _allocate(way, last), cute.arch.thread_idx()[0]
    for buffer in buffers:
        size = cute.size(buffer)
        for i in range(me, size, THREADS):
            buffer[i] = array(x, size)[i].to(buffer.element_type)
        x = x + size
    cute.arch.sync_threads()
    for number, (buffer, (_, size, align)) in enumerate(zip(buffers, _buffers(last), strict=True)):
        result = array(out, size)
        for i in range(me, size, THREADS):
            result[i] = buffer[size - 1 - i].to(Int32)
        array(misalignment + number, 1)[0] = Int32(buffer.iterator.toint()) % align
        out = out + size
