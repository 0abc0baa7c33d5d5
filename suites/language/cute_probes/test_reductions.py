"""A lone value reaches the result from every position."""

import math

import torch

from kernelgate.fixtures.pairwise import pairwise
from kernelgate.suites.language.cute_probes.reductions import (
    SHAPE,
    check_block,
    check_vector,
    check_warp,
    lone_values,
)
from kernelgate.testing import cases, deadline

pytestmark = deadline("launch", 8)

VECTORS = pairwise(
    ("add", "mul", "max", "min"),
    (torch.float32, torch.float16, torch.bfloat16, torch.int32),
    ("rows", "columns"),
)
WARPS = [
    ("add", torch.float32),
    ("add", torch.int64),
    ("add", torch.float16),
    ("mul", torch.float64),
    ("max", torch.bfloat16),
    ("max", torch.int32),
    ("min", torch.float32),
    ("min", torch.int8),
]


@cases("op, dtype, order", VECTORS)
def test_vector(gpu, op, dtype, order):
    check_vector(gpu, lone_values(op, math.prod(SHAPE), dtype), op, order)


@cases("op, dtype", WARPS)
def test_warp(gpu, op, dtype):
    check_warp(gpu, lone_values(op, 32, dtype), op)


@cases("op, threads", [("max", 32), ("add", 64), ("max", 96), ("add", 416), ("max", 1024)])
def test_block(gpu, op, threads):
    check_block(gpu, lone_values(op, threads, torch.float32), op)
