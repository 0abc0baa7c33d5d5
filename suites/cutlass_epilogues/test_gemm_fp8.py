import torch

from kernelgate.fixtures import scaled_gemm
from kernelgate.fixtures.production import assert_equal, on_the_gpu
from kernelgate.fixtures.scaled_gemm import exact_result, integer_operands
from kernelgate.suites.cutlass_epilogues import rowwise
from kernelgate.suites.cutlass_epilogues.building import ON_HOPPER, refuses
from kernelgate.suites.cutlass_epilogues.layout import FIELDS, TAG_STEP, device_layout, host_layout
from kernelgate.suites.cutlass_epilogues.variants import LARGE, SWAPPED, VARIANTS
from kernelgate.testing import (
    assert_close,
    assert_exact,
    cases,
    mutants,
    same_kernel,
    timed,
)

pytestmark = ON_HOPPER


def for_each(variants):
    return lambda test: same_kernel("variant")(cases("variant", variants)(test))


def check_exactly(gpu, variant, operands, **how):
    d = rowwise.run(gpu, gpu.build(rowwise.build, variant), operands, **how)
    tile = (variant.tiling.m, variant.tiling.n)
    assert_exact(d, exact_result(operands, relu=variant.relu), "D", tile=tile)


@for_each(VARIANTS)
def test_both_compilers_lay_out_shared_memory_alike(gpu, variant):
    """The host sizes and the device uses it. The first half needs no GPU."""
    library = gpu.build(rowwise.build, variant)
    host, device = host_layout(library), device_layout(library)
    differing = [f"{f} {device[f]}, not {host[f]}" for f in FIELDS if device[f] != host[f]]
    assert not differing, f"the device compiler disagrees with the host's: {'; '.join(differing)}"
    measured = gpu.output(len(FIELDS), dtype=torch.int64)
    gpu.launch(library.function("device_layout"), measured)
    assert_exact(measured % TAG_STEP, torch.tensor([*host.values()]), "layout")


@for_each(VARIANTS)
@cases("k", [16, 128, 144, 2176])  # Under a tile, a single tile, a tail, more than the stages.
def test_whole_tiles(gpu, variant, k):
    check_exactly(gpu, variant, integer_operands(512, 256, k, variant.dtype, variant.bias))


@for_each(VARIANTS)
@cases("m, n", [(1, 256), (257, 256), (512, 136)])
def test_ragged_tiles(gpu, variant, m, n):
    check_exactly(gpu, variant, integer_operands(m, n, 256, variant.dtype, variant.bias))


@for_each(VARIANTS)
@cases("m, n", [(1, 8), (255, 120), (513, 264)])
def test_ragged_tiles_with_padded_vectors(gpu, variant, m, n):
    """So that a version which reads past a scale still has its values checked."""
    operands = integer_operands(m, n, 144, variant.dtype, variant.bias)
    check_exactly(gpu, variant, operands, padded=True)


@for_each(VARIANTS)
def test_several_tiles_for_each_block(gpu, variant):
    """The blocks are persistent, so the scales of one tile must not reach the next."""
    operands = integer_operands(2048, 3072, 128, variant.dtype, variant.bias)
    check_exactly(gpu, variant, operands, swizzle=4)


@for_each([variant for variant in VARIANTS if not variant.fast])
def test_precise_accumulation_keeps_small_terms(gpu, variant):
    operands = scaled_gemm.cancelling_operands(512, 256, variant.dtype, variant.bias)
    check_exactly(gpu, variant, operands)


@for_each(VARIANTS)
def test_quantised_values(gpu, variant):
    operands = scaled_gemm.normal_operands(512, 256, 528, variant.dtype, variant.bias)
    d = rowwise.run(gpu, gpu.build(rowwise.build, variant), operands)
    want = scaled_gemm.reference(operands, fast=variant.fast, relu=variant.relu)
    assert_close(d, want, "D", tile=(variant.tiling.m, variant.tiling.n))


@for_each(VARIANTS)
@cases("n, k", [(132, 128), (128, 136)])  # TMA needs rows of a multiple of 16 bytes.
def test_refusal_touches_nothing(gpu, variant, n, k):
    library = gpu.build(rowwise.build, variant)
    tensors = rowwise.place(gpu, integer_operands(128, n, k, variant.dtype, variant.bias))
    d = gpu.input(torch.ones(128, n, dtype=torch.bfloat16))
    assert gpu.launch(refuses, rowwise.gemm, library, *tensors, d)


@timed("gemm")
@for_each([SWAPPED, LARGE])
def test_production_size(gpu, variant):
    library = gpu.build(rowwise.build, variant)
    if gpu.target.runs:
        with on_the_gpu():
            given = integer_operands(4096, 4096, 4096, variant.dtype, variant.bias)
        d = rowwise.run(gpu, library, given, swizzle=8)
        want = given.a.double() @ given.b.double().T * given.row_scale[:, None] * given.col_scale
        assert_equal(d, (want + given.bias if variant.bias else want).to(d.dtype), "D")


@mutants(bias_before_scaling="wrong")
def test_bias_is_not_scaled(gpu, mutant):
    library = gpu.build(rowwise.build, SWAPPED, bias_before_scaling=bool(mutant))
    operands = integer_operands(256, 128, 128, SWAPPED.dtype, SWAPPED.bias)
    assert_exact(rowwise.run(gpu, library, operands), exact_result(operands), "D")
