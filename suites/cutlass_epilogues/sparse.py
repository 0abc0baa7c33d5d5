"""Builds and launches the 2:4 sparse GEMM."""

import torch
from torch import Tensor

from kernelgate.suites.cutlass_epilogues import building
from kernelgate.testing import Library

TILES = {torch.float16: (128, 128), torch.bfloat16: (256, 64)}


def build(dtype: torch.dtype) -> Library:
    m, n = TILES[dtype]
    return building.build("sparse.cu", {"ELEMENT": building.TYPES[dtype], "TILE_M": m, "TILE_N": n})


def gemm(
    library: Library,
    kept: Tensor,
    metadata: Tensor,
    b: Tensor,
    bias: Tensor,
    d: Tensor,
    alpha: float,
    beta: float,
) -> None:
    call = building.entry_point(library, "sparse_gemm")
    call(*d.shape, b.shape[1], kept, metadata, b, bias, d, alpha, beta)
