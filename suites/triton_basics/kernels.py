"""A row maximum and a matrix product, both with masked tails."""

from collections.abc import Mapping
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from kernelgate.testing import Target, unsupported

BLOCK, TILE = 128, 32


@triton.jit
def _row_max(
    x: tl.tensor, y: tl.tensor, cols: tl.int32, BLOCK: tl.constexpr, PADDING: tl.constexpr
) -> None:
    row = tl.program_id(0)
    best = tl.full((BLOCK,), float("-inf"), tl.float32)
    for start in range(0, cols, BLOCK):
        col = start + tl.arange(0, BLOCK)
        best = tl.maximum(best, tl.load(x + row * cols + col, mask=col < cols, other=PADDING))
    tl.store(y + row, tl.max(best, axis=0))


@triton.jit
def _matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.int32,
    n: tl.int32,
    k: tl.int32,
    TILE: tl.constexpr,
) -> None:
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    cols = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        inner = start + tl.arange(0, TILE)
        across, down = inner[None, :], inner[:, None]
        left = tl.load(a + rows * k + across, mask=(rows < m) & (across < k), other=0.0)
        right = tl.load(b + down * n + cols, mask=(down < k) & (cols < n), other=0.0)
        total += tl.dot(left, right)
    tl.store(c + rows * n + cols, total, mask=(rows < m) & (cols < n))


def row_max(target: Target, mutant: str | None = None) -> Any:
    """The mutant `zero_padding` lets the lanes past the row's end count as 0."""
    constants = {"BLOCK": BLOCK, "PADDING": 0.0 if mutant == "zero_padding" else float("-inf")}
    return _compile(_row_max, {"x": "*fp32", "y": "*fp32", "cols": "i32"}, constants, target)


def matmul(target: Target) -> Any:
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "m": "i32", "n": "i32", "k": "i32"}
    return _compile(_matmul, signature, {"TILE": TILE}, target)


def _compile(
    kernel: Any, signature: Mapping[str, str], constants: Mapping[str, Any], target: Target
) -> Any:
    """Ahead of time, which needs no GPU. The result takes a grid, then the run-time arguments."""
    if not target.capability:
        unsupported(f"this suite builds for NVIDIA GPUs, and not for {target.arch}")
    source = ASTSource(kernel, {**signature, **dict.fromkeys(constants, "constexpr")}, constants)
    compiled = triton.compile(source, target=GPUTarget("cuda", target.capability, 32))
    return lambda grid, *arguments: compiled[grid](*arguments, *constants.values())
