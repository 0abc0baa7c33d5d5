"""Tensor descriptors, made on the host or in the kernel, and loops whose warps are specialised."""

import torch
import triton
import triton.language as tl
from torch import bfloat16, float16, float32, int8, int32
from torch.nn.functional import pad

from kernelgate.fixtures.pairwise import pairwise
from kernelgate.fixtures.triton_launching import Described, launch
from kernelgate.testing import assert_exact, cases, deadline, inputs, same_kernel, unsupported

# A barrier that is never reached hangs the kernel, which otherwise takes microseconds.
pytestmark = deadline("launch", 15)


def require_tma(gpu):
    if 0 < gpu.target.capability < 90:
        unsupported("the GPU has no tensor memory accelerator")


@triton.jit
def described(x, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr, HOST: tl.constexpr):
    return x if HOST else tl.make_tensor_descriptor(x, [rows, cols], [cols, 1], [ROWS, COLS])


def passed(made, tensor, *block):
    return Described(tensor, block) if made == "host" else tensor


@triton.jit
def copy_tiles(x, padded, y, rows, cols, COLS: tl.constexpr, HOST: tl.constexpr):
    top, left = tl.program_id(0) * 16, tl.program_id(1) * COLS
    tile = described(x, rows, cols, 16, COLS, HOST).load([top, left])
    row, col = top + tl.arange(0, 16)[:, None], left + tl.arange(0, COLS)[None, :]
    tl.store(padded + row * (tl.num_programs(1) * COLS) + col, tile)
    described(y, rows, cols, 16, COLS, HOST).store([top, left], tile)


@cases("rows, cols", [(1, 16), (33, 144)])
@cases("made, dtype, width", pairwise(("host", "kernel"), (int8, float16, float32), (16, 32, 128)))
def test_tiles_are_padded_and_clipped(gpu, made, dtype, width, rows, cols):
    """A tile's row has from 16 to 512 bytes, which covers each swizzle, and several boxes."""
    require_tma(gpu)
    values = torch.randint(1, 128, (rows, cols)).to(dtype)
    grid = (triton.cdiv(rows, 16), triton.cdiv(cols, width))
    padded = gpu.output(grid[0] * 16, grid[1] * width, dtype=dtype)
    y = gpu.output(rows, cols, dtype=dtype)
    source, target = (passed(made, each, 16, width) for each in (gpu.input(values), y))
    settings = {"grid": grid, "COLS": width, "HOST": made == "host"}
    launch(gpu, copy_tiles, source, padded, target, rows, cols, **settings)
    edges = (0, padded.shape[1] - cols, 0, padded.shape[0] - rows)
    assert_exact(padded, pad(values, edges), "padded")
    assert_exact(y, values, "y")


@triton.jit
def load_box(x, y, first, second, third):
    tl.store(y + tl.arange(0, 256), x.load([first, second, third]).reshape(256))


@cases("first, second, third", [(1, 3, 8), (-1, -2, -4), (4, 9, 20)])
def test_box_of_three_axes_starts_anywhere(gpu, first, second, third):
    require_tma(gpu)
    values, y = inputs.normal(5, 11, 24), gpu.output(2, 8, 16)
    launch(gpu, load_box, Described(gpu.input(values), (2, 8, 16)), y, first, second, third)
    rest = pad(values, (16,) * 6)[16 + first :, 16 + second :, 16 + third :]
    assert_exact(y, rest[:2, :8, :16])


@triton.jit
def reduce_tiles(x, y, OP: tl.constexpr):
    tile = x.load([tl.program_id(0) * 16, 0])
    if OP == "add":
        y.atomic_add([0, 0], tile)
    else:
        y.atomic_max([0, 0], tile)


@cases("op, dtype", [("add", int32), ("add", float16), ("add", float32), ("max", int32)])
def test_blocks_reduce_into_one_tile(gpu, op, dtype):
    require_tma(gpu)
    values = inputs.small_integers(9, 16, 32, dtype=dtype)
    x, y = gpu.input(values[1:].flatten(0, 1)), gpu.inout(values[0])
    launch(gpu, reduce_tiles, Described(x, (16, 32)), Described(y, (16, 32)), grid=(8,), OP=op)
    assert_exact(y, values.double().sum(0) if op == "add" else values.amax(0))


@triton.jit(do_not_specialize=["m", "n", "k"])
def matmul(a, b, c, m, n, k, HOST: tl.constexpr, SPECIALISED: tl.constexpr):
    left, right = described(a, m, k, 128, 64, HOST), described(b, n, k, 128, 64, HOST)
    result = described(c, m, n, 128, 128, HOST)
    top, side = tl.program_id(0) * 128, tl.program_id(1) * 128
    total = tl.zeros((128, 128), tl.float32)
    for step in tl.range(tl.cdiv(k, 64), warp_specialize=SPECIALISED):
        total = tl.dot(left.load([top, step * 64]), right.load([side, step * 64]).T, total)
    result.store([top, side], total.to(result.dtype))


@same_kernel("made", "specialised", "dtype", "stages")
@cases("m, n, k", [(128, 128, 64), (129, 136, 72), (40, 264, 456)])
@cases(
    "made, specialised, dtype, stages",
    [
        *(("host", False, float16, 3), ("kernel", False, bfloat16, 2)),
        *(("kernel", True, float16, 2), ("kernel", True, bfloat16, 3)),
    ],
)
def test_product_of_described_tiles(gpu, made, specialised, dtype, stages, m, n, k):
    """The sum is exact in float32, and is then rounded once."""
    require_tma(gpu)
    a, b = (inputs.small_integers(rows, k, dtype=dtype) for rows in (m, n))
    c = gpu.output(m, n, dtype=dtype)
    given = (passed(made, gpu.input(each), 128, 64) for each in (a, b))
    settings = {"HOST": made == "host", "SPECIALISED": specialised, "num_stages": stages}
    grid = (triton.cdiv(m, 128), triton.cdiv(n, 128))
    launch(gpu, matmul, *given, passed(made, c, 128, 128), m, n, k, grid=grid, **settings)
    assert_exact(c, (a.float() @ b.float().T).to(dtype))
