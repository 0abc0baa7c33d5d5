"""A block pointer pads and clips at its tensor's edges. Triton 3.9 has removed them."""

import math

import torch
import triton
import triton.language as tl
from torch.nn.functional import pad

from kernelgate.fixtures.triton_launching import launch
from kernelgate.testing import assert_exact, cases, inputs


@triton.jit
def copy_band(x, padded, y, rows, cols, row_stride, col_stride, top, PADDING: tl.constexpr):
    source = tl.make_block_ptr(
        x, (rows, cols), (row_stride, col_stride), (top, 0), (32, 16), (1, 0)
    )
    target = tl.make_block_ptr(y, (rows, cols), (cols, 1), (top, 0), (32, 16), (1, 0))
    at = tl.arange(0, 32)[:, None] * 48 + tl.arange(0, 16)[None, :]
    for step in range(3):
        tile = tl.load(source, boundary_check=(0, 1), padding_option=PADDING)
        tl.store(padded + at + 16 * step, tile)
        tl.store(target, tile, boundary_check=(0, 1))
        source, target = tl.advance(source, (0, 16)), tl.advance(target, (0, 16))


@cases("rows, cols, top", [(32, 48, 0), (31, 33, 0), (40, 17, 24), (40, 32, -3)])
@cases("dtype, padding, transposed", [(torch.float16, "zero", False), (torch.float32, "nan", True)])
def test_band_is_padded_and_clipped(gpu, dtype, padding, transposed, rows, cols, top):
    values = inputs.normal(rows, cols, dtype=dtype)
    x = gpu.input(values.T.contiguous().T if transposed else values, align=dtype.itemsize)
    padded, y = gpu.output(32, 48, dtype=dtype), gpu.inout(0 * values, align=dtype.itemsize)
    launch(gpu, copy_band, x, padded, y, rows, cols, *x.stride(), top, PADDING=padding)
    filler = math.nan if padding == "nan" else 0
    assert_exact(padded, pad(values, (0, 48 - cols, -top, top + 32 - rows), value=filler), "padded")
    row = torch.arange(rows)[:, None]
    assert_exact(y, values * ((top <= row) & (row < top + 32)), "y")
