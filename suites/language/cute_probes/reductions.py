"""`TensorSSA.reduce` over every set of axes, and reductions across a warp and a block."""

import functools
import itertools
import math
import operator
from collections.abc import Callable

import cutlass
import cutlass.cute as cute
import cutlass.utils
import torch
from cutlass import Constexpr, Float32, const_expr
from torch import Tensor

from kernelgate.suites.language.cute_probes.launching import Kernel, array, compile_kernel, thread
from kernelgate.suites.language.cute_probes.values import name_of
from kernelgate.testing import Gpu, assert_exact

SHAPE = (2, 3, 4)
AXES = [axes for count in (1, 2, 3) for axes in itertools.combinations(range(3), count)]
GROUPS = (2, 4, 8, 16, 32)

#: Not neutral for a sum or a product, which must take it exactly once.
_START = {"add": 3, "mul": 2, "max": -100, "min": 100}
_COMBINE = {"add": operator.add, "mul": operator.mul, "max": cutlass.max, "min": cutlass.min}
_REFERENCE: dict[str, Callable[..., Tensor]] = {
    "add": torch.sum,
    "mul": torch.prod,
    "max": torch.amax,
    "min": torch.amin,
}


def lone_values(op: str, size: int, dtype: torch.dtype) -> Tensor:
    """A square whose diagonal decides each row's result. Under a max all is negative."""
    signs = 2.0 * torch.randint(2, (size, size)) - 1
    lone = {"add": 40, "mul": 3, "max": -1, "min": 1}[op]
    rest = signs if op in ("add", "mul") else torch.full_like(signs, 2 * lone)
    return rest.fill_diagonal_(lone).to(dtype)


def check_vector(gpu: Gpu, values: Tensor, op: str, order: str, mutant: str | None = None) -> None:
    """Each row is a tensor of `SHAPE`, which lies in memory in `rows` or in `columns`."""
    kernel = gpu.build(_build_vector, name_of(values), op, order, mutant)
    tensors = values.view(-1, *SHAPE)
    stored = tensors if order == "rows" else tensors.permute(0, 3, 2, 1)
    outputs = [gpu.output(len(tensors), *_kept(axes), dtype=values.dtype) for axes in AXES]
    gpu.launch(kernel, gpu.input(stored.contiguous()), *outputs, blocks=len(tensors))
    for axes, got in zip(AXES, outputs, strict=True):
        moved = tensors.double().movedim([a + 1 for a in axes], list(range(-len(axes), 0)))
        terms = moved.flatten(-len(axes))
        terms = torch.cat([terms, torch.full_like(terms[..., :1], _START[op])], dim=-1)
        assert_exact(got, _REFERENCE[op](terms, dim=-1), f"{op} over axes {axes}")


def check_warp(gpu: Gpu, values: Tensor, op: str, mutant: str | None = None) -> None:
    """Each row is a warp's, and every lane gets the result of its group."""
    kernel = gpu.build(_build_warp, name_of(values), op, mutant)
    out = gpu.output(len(values), 32, len(GROUPS), dtype=values.dtype)
    gpu.launch(kernel, gpu.input(values), out, blocks=len(values))
    for column, size in enumerate(GROUPS):
        want = _REFERENCE[op](values.double().view(len(values), -1, size), dim=-1)
        assert_exact(out[..., column], want.repeat_interleave(size, 1), f"groups of {size}")


def check_block(gpu: Gpu, values: Tensor, op: str, mutant: str | None = None) -> None:
    """Each row is a block's, with a float for each thread, and every thread gets the result."""
    kernel = gpu.build(_build_block, values.shape[1], op, mutant)
    out = gpu.output(*values.shape)
    gpu.launch(kernel, gpu.input(values), out, blocks=len(values))
    want = _REFERENCE[op](values.double(), dim=-1, keepdim=True)
    assert_exact(out, want.expand(values.shape))


def _kept(axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for axis, size in enumerate(SHAPE) if axis not in axes)


def _build_vector(dtype: str, op: str, order: str, mutant: str | None) -> Kernel:
    pointers = [dtype] * (1 + len(AXES))
    return compile_kernel(_vector, *pointers, threads=1, op=op, order=order, mutant=mutant)


def _build_warp(dtype: str, op: str, mutant: str | None) -> Kernel:
    return compile_kernel(_warp, dtype, dtype, op=op, mutant=mutant)


def _build_block(threads: int, op: str, mutant: str | None) -> Kernel:
    body = functools.partial(_block, warps=threads // 32, op=op, mutant=mutant)
    return compile_kernel(body, "float32", "float32", threads=threads)


def _vector(x: cute.Pointer, *outputs: cute.Pointer, op: str, order: str, mutant: str) -> None:
    mine = x + thread() * math.prod(SHAPE)
    tensor = array(mine, *SHAPE) if order == "rows" else cute.make_tensor(mine, SHAPE)
    kind = getattr(cute.ReductionOp, op.upper())
    start = 0 if mutant == "starts_from_zero" else _START[op]
    for axes, out in zip(AXES, outputs, strict=True):
        if kept := _kept(axes):
            profile = tuple(1 if axis in axes else None for axis in range(3))
            result = tensor.load().reduce(kind, start, profile)
            array(out + thread() * math.prod(kept), *kept).store(result)
        else:
            array(out + thread(), 1)[0] = tensor.load().reduce(kind, start, 0)


def _warp(x: cute.Pointer, out: cute.Pointer, op: str, mutant: str) -> None:
    value = array(x + thread(), 1)[0]
    results = array(out + thread() * len(GROUPS), len(GROUPS))
    for column, size in enumerate(GROUPS):
        lanes = min(size, 16) if mutant == "last_shuffle_left_out" else size
        results[column] = cute.arch.warp_reduction(value, _COMBINE[op], threads_in_group=lanes)


@cute.jit
def _block(
    x: cute.Pointer, out: cute.Pointer, warps: Constexpr, op: Constexpr, mutant: Constexpr
) -> None:
    partial = cutlass.utils.SmemAllocator().allocate_tensor(Float32, cute.make_layout(warps))
    across_warp = {"add": cute.arch.warp_reduction_sum, "max": cute.arch.warp_reduction_max}[op]
    value, lane = across_warp(array(x + thread(), 1)[0]), cute.arch.lane_idx()
    if lane == 0:
        # Not `warp_idx()`: from 4.6 it is a shuffle, which deadlocks a lone lane.
        partial[cute.arch.thread_idx()[0] // 32] = value
    cute.arch.sync_threads()
    value = Float32(0 if op == "add" else -math.inf)
    if lane < warps:
        value = partial[lane]
    if const_expr(mutant == "partial_sums_in_half"):
        value = value.to(cutlass.Float16).to(Float32)
    array(out + thread(), 1)[0] = across_warp(value)
