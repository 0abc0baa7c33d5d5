"""A masked load or store touches its own elements and no others, however it is vectorised."""

import torch
import triton
import triton.language as tl
from torch import bfloat16, float16, float32, float64, int8, int64

from kernelgate.fixtures.triton_launching import launch
from kernelgate.testing import assert_exact, cases, inputs, mutants, same_kernel

BLOCK, OTHER = 512, -7


@triton.jit
def copy(x, padded, y, count, BLOCK: tl.constexpr, OTHER: tl.constexpr, MUTANT: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if MUTANT == "unmasked_load":
        values = tl.where(i < count, tl.load(x + i), OTHER)
    else:
        values = tl.load(x + i, mask=i < count, other=OTHER)
    tl.store(padded + i, values)
    tl.store(y + i, values, mask=i <= count if MUTANT == "store_one_too_many" else i < count)


def check_copy(gpu, values, mutant=None):
    count, dtype, blocks = len(values), values.dtype, triton.cdiv(len(values), BLOCK)
    x = gpu.input(values, align=dtype.itemsize)
    padded = gpu.output(blocks * BLOCK, dtype=dtype)
    y = gpu.output(count, dtype=dtype, align=dtype.itemsize)
    launch(gpu, copy, x, padded, y, count, grid=(blocks,), BLOCK=BLOCK, OTHER=OTHER, MUTANT=mutant)
    assert_exact(padded, torch.cat([values, torch.full((len(padded) - count,), OTHER)]), "padded")
    assert_exact(y, values, "y")


@same_kernel("dtype")
@cases("count", [1, BLOCK - 16, BLOCK - 1, BLOCK, BLOCK + 1, BLOCK + 16])
@cases("dtype", [int8, float16, bfloat16, float32, int64, float64])
def test_tail_is_masked(gpu, dtype, count):
    """A count that is a multiple of 16 lets one predicate guard a whole vector."""
    check_copy(gpu, inputs.small_integers(count, dtype=dtype))


@mutants(unmasked_load="fault", store_one_too_many="fault")
def test_tail_is_guarded(gpu, mutant):
    check_copy(gpu, inputs.normal(BLOCK + 1), mutant)


@triton.jit
def copy_tile(x, y, rows, cols, x_row, x_col, y_row, y_col):
    i = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    j = tl.program_id(1) * 32 + tl.arange(0, 32)[None, :]
    inside = (i < rows) & (j < cols)
    tl.store(y + i * y_row + j * y_col, tl.load(x + i * x_row + j * x_col, inside), inside)


LAYOUTS = {
    "rows": lambda t: t[:33, :47].contiguous(),
    "columns": lambda t: t[:47, :33].contiguous().T,
    "padded": lambda t: t[:33, :47],
    "every_second": lambda t: t[:66:2, :94:2],
}


@cases("target", ["rows", "columns", "padded"])
@cases("source", LAYOUTS)
def test_strided_tile_is_masked_on_both_axes(gpu, source, target):
    values = LAYOUTS[source](inputs.normal(96, 96))
    x = gpu.input(values, align=4)
    y = gpu.inout(LAYOUTS[target](torch.zeros(96, 96)), align=4)
    launch(gpu, copy_tile, x, y, *values.shape, *x.stride(), *y.stride(), grid=(2, 2))
    assert_exact(y, values)


@triton.jit
def copy_chosen(x, chosen, other, y, z, LOAD: tl.constexpr, EVICT: tl.constexpr):
    i = tl.arange(0, 512)
    mask = tl.load(chosen + i)
    values = tl.load(x + i, mask, tl.load(other + i), cache_modifier=LOAD, eviction_policy=EVICT)
    tl.store(y + i, values)
    tl.store(z + i, values, ~mask)


@cases("dtype", [int8, float16, float32])
@cases("cache, evict", [("", ""), (".ca", ""), (".cg", ""), ("", "evict_last")])
def test_any_mask_and_any_other_value(gpu, dtype, cache, evict):
    values, other = inputs.small_integers(2, 512, dtype=dtype)
    other, chosen = 10 * other, torch.rand(512) < 0.5
    y, z = gpu.output(512, dtype=dtype), gpu.inout(torch.zeros_like(values))
    given = map(gpu.input, (values, chosen, other))
    launch(gpu, copy_chosen, *given, y, z, LOAD=cache, EVICT=evict)
    assert_exact(y, torch.where(chosen, values, other), "y")
    assert_exact(z, torch.where(chosen, 0, other), "z")


@triton.jit
def copy_scalars(x, y, count):
    i = tl.program_id(0)
    tl.store(y + i, tl.load(x + i, i < count, -1.0), i % 3 != 0)


def test_scalar_is_masked(gpu):
    values, y = inputs.normal(5), gpu.inout(torch.zeros(9), align=4)
    launch(gpu, copy_scalars, gpu.input(values, align=4), y, 5, grid=(9,))
    assert_exact(y, torch.cat([values, -torch.ones(4)]) * (torch.arange(9) % 3 != 0))
