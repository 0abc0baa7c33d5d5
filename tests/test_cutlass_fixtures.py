"""The references and grids of suites/cutlass_epilogues."""

from dataclasses import astuple, replace
from itertools import combinations

import pytest
import torch
from torch.sparse._semi_structured_conversions import sparse_semi_structured_from_dense_cutlass

from kernelgate.fixtures import scaled_gemm, two_four
from kernelgate.suites.cutlass_epilogues.variants import (
    BF16,
    E4M3,
    E5M2,
    SQUARE,
    TALL,
    VARIANTS,
)
from kernelgate.testing import assert_close, assert_exact, inputs


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def as_hopper(operands, *, fast):
    """A model of the FP8 instruction, which cuts its addends to 14 bits of the largest."""

    def cut(values, largest):
        unit = 2.0 ** (torch.frexp(largest).exponent - 14)
        return (values / unit).trunc() * unit

    products = operands.a.double()[:, None] * operands.b.double()
    total = torch.zeros(products.shape[:2])
    for run in products.split(products.shape[2] if fast else 128, dim=2):
        partial = torch.zeros(*products.shape[:2], 1, dtype=torch.float64)
        for step in run.split(32, dim=2):
            addends = torch.cat([partial, step], dim=2)
            partial = cut(addends, addends.abs().amax(2, keepdim=True)).sum(2, keepdim=True)
            partial = cut(partial, partial)
        total += partial[..., 0].float()
    return (total * operands.col_scale * operands.row_scale[:, None] + operands.bias).to(BF16)


@pytest.mark.parametrize("dtype", [E4M3, E5M2])
@pytest.mark.parametrize("fast", [True, False])
def test_the_bound_admits_the_tensor_cores_and_no_more(dtype, fast):
    operands = scaled_gemm.normal_operands(32, 48, 528, dtype, BF16)
    want = scaled_gemm.reference(operands, fast=fast)
    assert_close(as_hopper(operands, fast=fast), want)
    for planted in (
        replace(operands, row_scale=operands.row_scale * 1.03),
        replace(operands, a=operands.a[:, :-1], b=operands.b[:, :-1]),
        replace(operands, bias=operands.bias.roll(1)),
    ):
        with pytest.raises(AssertionError):
            assert_close(as_hopper(planted, fast=fast), want)


def test_integers_are_exact_even_with_fast_accumulation():
    operands = scaled_gemm.integer_operands(32, 48, 2176, E5M2, BF16)
    assert_exact(as_hopper(operands, fast=True), scaled_gemm.exact_result(operands))


def test_cancelling_operands_tell_the_two_accumulations_apart():
    operands = scaled_gemm.cancelling_operands(32, 48, E4M3, BF16)
    want = scaled_gemm.exact_result(operands)
    assert_exact(as_hopper(operands, fast=False), want)
    assert (as_hopper(operands, fast=True) != want).float().mean() > 0.5


def test_the_sparse_form_is_the_one_that_torch_makes():
    matrix = two_four.pruned(inputs.small_integers(96, 192, dtype=torch.float16))
    assert ((matrix.view(-1, 4) != 0).sum(1) == 2).all()
    assert len((matrix.view(-1, 4) != 0).unique(dim=0)) == 6
    kept, metadata = two_four.compressed(matrix)
    their_kept, their_metadata = sparse_semi_structured_from_dense_cutlass(matrix)
    assert_exact(kept, their_kept)
    assert_exact(metadata, their_metadata.flatten())


def test_the_sparse_bound_admits_fp32_and_not_a_bias_by_column():
    a, b = two_four.pruned(inputs.normal(64, 192, dtype=BF16)), inputs.normal(64, 192, dtype=BF16)
    bias = inputs.normal(64, dtype=BF16)
    want, product = two_four.reference(a, b, bias, -0.3, 4.0), -0.3 * (a.float() @ b.float().T)
    assert_close((product + 4 * bias[:, None]).to(BF16), want)
    with pytest.raises(AssertionError):
        assert_close((product + 4 * bias).to(BF16), want)


@pytest.mark.parametrize(("first", "second"), list(combinations(range(7), 2)))
def test_the_variants_are_pairwise(first, second):
    rows = [astuple(variant) for variant in VARIANTS if variant.tiling in (SQUARE, TALL)]
    ones, others = ({row[axis] for row in rows} for axis in (first, second))
    assert len(ones) > 1
    assert {(row[first], row[second]) for row in rows} == {(a, b) for a in ones for b in others}
