"""A tiled matrix product in 32 variants. The number of rows is a run-time argument."""

import itertools
from typing import Any, NamedTuple

import tilelang
import tilelang.language as T
import torch

COLS, DEPTH = 256, 256
ROWS = (1, 63, 128, 257, 512)
_HOPPER = {"kind": "cuda", "arch": "sm_90a"}


class Tiling(NamedTuple):
    block_m: int
    block_n: int
    block_k: int
    stages: int
    dtype: str

    def __str__(self) -> str:
        return "x".join(map(str, self))


_AXES = (64, 128), (64, 128), (32, 64), (2, 3), ("float16", "bfloat16")
TILINGS = [Tiling(*values) for values in itertools.product(*_AXES)]


def build(tiling: Tiling) -> Any:
    block_m, block_n, block_k, stages, dtype = tiling
    rows = T.dynamic("rows")

    @T.prim_func
    def product(
        A: T.Tensor((rows, DEPTH), dtype),
        B: T.Tensor((DEPTH, COLS), dtype),
        C: T.Tensor((rows, COLS), dtype),
    ) -> None:
        with T.Kernel(COLS // block_n, T.ceildiv(rows, block_m), threads=128) as (x, y):
            a = T.alloc_shared((block_m, block_k), dtype)
            b = T.alloc_shared((block_k, block_n), dtype)
            c = T.alloc_fragment((block_m, block_n), "float32")
            T.clear(c)
            for k in T.Pipelined(DEPTH // block_k, num_stages=stages):
                T.copy(A[y * block_m, k * block_k], a)
                T.copy(B[k * block_k, x * block_n], b)
                T.gemm(a, b, c)
            T.copy(c, C[y * block_m, x * block_n])

    return tilelang.compile(product, target=tilelang.tvm.target.Target(_HOPPER))


def operands(tiling: Tiling, rows: int) -> tuple[torch.Tensor, torch.Tensor]:
    dtype = getattr(torch, tiling.dtype)
    return torch.randn(rows, DEPTH).to(dtype), torch.randn(DEPTH, COLS).to(dtype)
