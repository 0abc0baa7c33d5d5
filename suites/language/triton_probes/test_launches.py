"""Launches through `triton.jit` itself, which specialises a kernel on its arguments' values."""

import torch
import triton
import triton.language as tl

from kernelgate.fixtures.triton_launching import build
from kernelgate.testing import assert_exact, cases, inputs


def launch_jitted(gpu, kernel, grid, *args):
    if not gpu.target.runs:
        build(gpu, kernel, *args)
    gpu.launch(kernel[grid], *args)


@triton.jit
def store_scalar(y, value):
    tl.store(y, value)


@cases("value", [0, 1, -1, 16, 17, 2**31, -(2**31) - 1, 2**63 - 1, True, -0.5])
def test_scalar_argument_arrives_whole(gpu, value):
    want = torch.tensor([value])
    y = gpu.output(1, dtype=want.dtype)
    launch_jitted(gpu, store_scalar, (1,), y, value)
    assert_exact(y, want)


@triton.jit
def copy_strided(x, y, count, stride):
    i = tl.arange(0, 512)
    tl.store(y + i, tl.load(x + i * stride, i < count), i < count)


def test_special_kernel_is_not_reused_for_other_arguments(gpu):
    """The first launch may assume an aligned start, a whole vector and a unit stride."""
    for start, count, stride in [(0, 256, 1), (1, 256, 1), (0, 255, 1), (0, 256, 2)]:
        values, y = inputs.normal(512), gpu.output(count)
        launch_jitted(gpu, copy_strided, (1,), gpu.input(values)[start:], y, count, stride)
        assert_exact(y, values[start::stride][:count], f"y({start}, {count}, {stride})")


@triton.jit
def number_blocks(y):
    at = tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)
    at = at * tl.num_programs(2) + tl.program_id(2)
    tl.store(y + at, at)


@cases("first, second, third", [(3, 5, 7), (70000, 1, 1), (1, 1, 300)])
def test_each_block_of_the_grid_runs(gpu, first, second, third):
    y = gpu.output(first * second * third, dtype=torch.int32)
    launch_jitted(gpu, number_blocks, (first, second, third), y)
    assert_exact(y, torch.arange(len(y)))
