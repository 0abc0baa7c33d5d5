"""The installed torch's own products, against the same references."""

import pytest
import torch
from torch.sparse import to_sparse_semi_structured

from kernelgate.fixtures import scaled_gemm, two_four
from kernelgate.suites.cutlass_epilogues import rowwise
from kernelgate.suites.cutlass_epilogues.variants import BF16, E4M3
from kernelgate.testing import assert_close, assert_exact, cases, inputs


@pytest.fixture(autouse=True)
def _needs_a_gpu(gpu):
    if not gpu.target.runs or gpu.target.capability < 89:
        pytest.skip("torch's kernels come built, and need an NVIDIA GPU with FP8")


def sparse_linear(a, b, bias):
    return torch.nn.functional.linear(b, to_sparse_semi_structured(a), bias).T


@cases("m, n, k", [(1, 256, 256), (257, 144, 128), (512, 256, 2176)])
@cases("fast, bias", [(True, None), (False, BF16)])
def test_scaled_mm_on_small_integers(gpu, m, n, k, fast, bias):
    operands = scaled_gemm.integer_operands(m, n, k, E4M3, bias)
    d = gpu.launch(rowwise.torch_gemm, *rowwise.place(gpu, operands), fast=fast)
    assert_exact(d, scaled_gemm.exact_result(operands), "D")


def test_scaled_mm_on_quantised_values(gpu):
    """Only with fast accumulation: torch does not say how often it promotes otherwise."""
    operands = scaled_gemm.normal_operands(512, 256, 528, E4M3, BF16)
    d = gpu.launch(rowwise.torch_gemm, *rowwise.place(gpu, operands), fast=True)
    assert_close(d, scaled_gemm.reference(operands, fast=True), "D")


@cases("m, n, k", [(64, 8, 64), (288, 136, 192)])
@cases("dtype", [torch.float16, BF16])
def test_sparse_product(gpu, dtype, m, n, k):
    a, b = two_four.pruned(inputs.normal(m, k, dtype=dtype)), inputs.normal(n, k, dtype=dtype)
    bias = inputs.normal(m, dtype=dtype)
    d = gpu.launch(sparse_linear, *map(gpu.input, (a, b, bias)))
    assert_close(d, two_four.reference(a, b, bias, alpha=1.0, beta=1.0), "D")
