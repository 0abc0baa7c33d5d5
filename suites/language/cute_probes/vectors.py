"""Slices, broadcasts and selections of a `TensorSSA`, which must keep its coordinates."""

from collections.abc import Callable
from typing import Any

import cutlass.cute as cute
import torch
from cutlass import Boolean, Float32, Int8, Int32
from torch import Tensor

from kernelgate.suites.language.cute_probes.launching import Kernel, array, compile_kernel
from kernelgate.testing import Gpu, assert_exact

SHAPE = (2, 3, 4)


def _viewed(x: cute.Tensor, shape: Any, stride: Any) -> cute.Tensor:
    return cute.make_tensor(x.iterator, cute.make_layout(shape, stride=stride))


def _through(x: cute.Tensor, stride: tuple[int, ...]) -> cute.TensorSSA:
    registers = cute.make_rmem_tensor(cute.make_layout(SHAPE, stride=stride), Float32)
    registers.store(x.load())
    return registers[None, 1, None].load()


def _picked(x: cute.Tensor, one: Int32) -> cute.TensorSSA:
    vector, registers = x.load(), cute.make_rmem_tensor(3, Float32)
    registers[0], registers[1], registers[2] = vector[one, 2, one], vector[one + 6], vector[0, 1, 3]
    return registers.load()


def _flags(x: cute.Tensor) -> cute.Tensor:
    flags = cute.make_rmem_tensor(SHAPE, Boolean)
    flags.store(x.load() > 0.0)
    return flags


def _votes(x: cute.Tensor, one: Int32) -> cute.TensorSSA:
    vector, registers = x.load(), cute.make_rmem_tensor(4, Int32)
    registers[0], registers[1] = Int32(cute.any_(vector > 11.0)), Int32(cute.any_(vector > 12.0))
    registers[2], registers[3] = Int32(cute.all_(vector < 12.0)), Int32(cute.all_(vector < 13.0))
    return registers.load()


def _one_written(x: cute.Tensor, one: Int32) -> cute.TensorSSA:
    """The store is to a view of one element."""
    registers = cute.make_rmem_tensor(4, Float32)
    registers.fill(0.0)
    _viewed(cute.domain_offset(2, registers), 1, 0).store(_viewed(x, 1, 0).load())
    return registers.load()


#: A function of a row-major tensor and of a run-time 1, and the same function in torch.
EXPRESSIONS: dict[str, tuple[Callable[[Any, Any], Any], Callable[[Tensor], Tensor]]] = {
    "slice_first": (lambda x, _: x.load()[1, None, None], lambda x: x[1]),
    "slice_middle": (lambda x, _: x.load()[None, 2, None], lambda x: x[:, 2]),
    "slice_two": (lambda x, _: x.load()[1, None, 2], lambda x: x[1, :, 2]),
    "slice_nested": (
        lambda x, _: _viewed(x, ((2, 3), 4), ((12, 4), 1)).load()[(1, None), None],
        lambda x: x[1],
    ),
    "slice_at_run_time": (lambda x, one: x[None, one + 1, None].load(), lambda x: x[:, 2]),
    "elements": (_picked, lambda x: torch.stack([x[1, 2, 1], x[1, 0, 1], x[0, 1, 3]])),
    "reshape": (
        lambda x, _: x.load().reshape((6, 4)),
        lambda x: x.permute(1, 0, 2).reshape(6, 4),
    ),
    "broadcast_both": (
        lambda x, _: (
            _viewed(x, (2, 1, 4), (12, 0, 1)).load() - _viewed(x, (1, 3, 1), (0, 4, 0)).load()
        ),
        lambda x: x[:, :1] - x[:1, :, :1],
    ),
    "broadcast_rank": (
        lambda x, _: x[None, None, 1].load().broadcast_to(SHAPE),
        lambda x: x[..., 1:2].expand(SHAPE),
    ),
    # https://github.com/NVIDIA/cutlass/issues/2518
    "stride_zero": (
        lambda x, _: _viewed(x, SHAPE, (12, 0, 1)).load() * _viewed(x, SHAPE, (0, 4, 1)).load(),
        lambda x: x[:, :1] * x[:1],
    ),
    "reduce_nested": (
        lambda x, _: (
            _viewed(x, ((2, 3), 4), ((12, 4), 1))
            .load()
            .reduce(cute.ReductionOp.ADD, 0.0, ((None, 1), None))
        ),
        lambda x: x.sum(1),
    ),
    "where": (
        lambda x, one: cute.where(x.load() > one, x.load(), cute.full_like(x.load(), -2.0)),
        lambda x: torch.where(x > 1, x, -2),
    ),
    "scalar_on_the_left": (
        lambda x, one: Float32(one) - 2 * x.load() + (3.0 < x.load()).to(Float32),  # noqa: SIM300
        lambda x: 1 - 2 * x + (x > 3),
    ),
    "any_and_all": (_votes, lambda x: torch.tensor([1, 0, 0, 1])),
    "row_major_registers": (lambda x, _: _through(x, (12, 4, 1)), lambda x: x[:, 1]),
    "padded_registers": (lambda x, _: _through(x, (5, 10, 1)), lambda x: x[:, 1]),
    "one_element_view": (_one_written, lambda x: x[0, 0, 0] * torch.eye(4)[2]),
    "flags": (lambda x, _: _flags(x).load(), lambda x: x > 0),
    "bytes_of_flags": (lambda x, _: cute.recast_tensor(_flags(x), Int8).load(), lambda x: x > 0),
}


def check_expression(gpu: Gpu, name: str) -> None:
    values = (torch.randperm(24) - 11).float().view(SHAPE)
    want = EXPRESSIONS[name][1](values)
    kernel = gpu.build(_build, name, tuple(want.shape))
    out = gpu.output(*want.shape)
    gpu.launch(kernel, gpu.input(values), out, 1)
    assert_exact(out, want, name)


def _build(name: str, shape: tuple[int, ...]) -> Kernel:
    return compile_kernel(_evaluate, "float32", "float32", int, threads=1, name=name, shape=shape)


def _evaluate(x: cute.Pointer, out: cute.Pointer, one: Int32, name: str, shape: Any) -> None:
    array(out, *shape).store(EXPRESSIONS[name][0](array(x, *SHAPE), one).to(Float32))
