"""Builds and launches the rowwise-scaled GEMM."""

import torch
from torch import Tensor

from kernelgate.fixtures.scaled_gemm import Operands
from kernelgate.suites.cutlass_epilogues import building
from kernelgate.suites.cutlass_epilogues.variants import Variant
from kernelgate.testing import Gpu, Library
from kernelgate.toolchains import cutlass

#: Holds a whole cluster of any variant's tiles, in either direction.
CLUSTER_EDGE = 512


def build(
    variant: Variant,
    *,
    stages: int | None = None,
    compute_type: bool | None = None,
    bridged: bool = True,
    bias_before_scaling: bool = False,
) -> Library:
    """Spelled as these headers want it, except for what the caller insists on."""
    version, tiling = cutlass.headers_version(), variant.tiling
    if stages is None:
        stages = cutlass.broadcast_stages(version)
    if compute_type is None:
        compute_type = cutlass.broadcasts_take_compute_type(version)
    defines = {
        "INPUT": building.TYPES[variant.dtype],
        "BIAS": building.TYPES[variant.bias or torch.float32],
        "HAS_BIAS": int(variant.bias is not None),
        "PINGPONG": int(variant.schedule == "pingpong"),
        "ROW_OUTER": int(variant.outer == "row"),
        "FAST": int(variant.fast),
        "ACTIVATION": "ReLu" if variant.relu else "Identity",
        "TILE_M": tiling.m,
        "TILE_N": tiling.n,
        "CLUSTER_M": tiling.cluster_m,
        "CLUSTER_N": tiling.cluster_n,
        "BROADCAST_STAGES": stages,
        "BROADCAST_COMPUTE_TYPE": int(compute_type),
        "PLANTED_BIAS_BEFORE_SCALING": int(bias_before_scaling),
    }
    return building.build("rowwise.cu", defines, bridged=bridged)


def gemm(
    library: Library,
    a: Tensor,
    b: Tensor,
    row_scale: Tensor,
    col_scale: Tensor,
    bias: Tensor | None,
    d: Tensor,
    *,
    swizzle: int = 1,
    mutant: str | None = None,
) -> None:
    """`swizzle` groups the tiles for the L2 cache."""
    call = building.entry_point(library, "rowwise_gemm")
    tensors = (a, b, row_scale, col_scale, bias, d)
    call(*d.shape, a.shape[1], *tensors, swizzle, (mutant or "").encode())


def torch_gemm(
    a: Tensor, b: Tensor, row_scale: Tensor, col_scale: Tensor, bias: Tensor | None, *, fast: bool
) -> Tensor:
    """torch's own kernel for the same product."""
    scales = (row_scale[:, None], col_scale[None, :])
    return torch._scaled_mm(a, b.T, *scales, bias, out_dtype=torch.bfloat16, use_fast_accum=fast)


def place(gpu: Gpu, operands: Operands, *, padded: bool = False) -> list[Tensor | None]:
    """With `padded`, NaN follows each vector to the end of its last cluster, and may be read."""

    def vector(values: Tensor | None) -> Tensor | None:
        if values is None:
            return None
        room = -len(values) % CLUSTER_EDGE if padded else 0
        return gpu.input(torch.cat([values, values.new_full((room,), torch.nan)]))

    vectors = (operands.row_scale, operands.col_scale, operands.bias)
    return [gpu.input(operands.a), gpu.input(operands.b), *map(vector, vectors)]


def run(
    gpu: Gpu,
    library: Library,
    operands: Operands,
    *,
    padded: bool = False,
    swizzle: int = 1,
    mutant: str | None = None,
) -> Tensor:
    d = gpu.output(len(operands.a), len(operands.b), dtype=torch.bfloat16)
    tensors = place(gpu, operands, padded=padded)
    gpu.launch(gemm, library, *tensors, d, swizzle=swizzle, mutant=mutant)
    return d
