"""Operations that move elements between lanes, and must change none."""

import torch
from torch import float16, float32, int8, int64

from kernelgate.suites.language.triton_probes.templates import of_tile
from kernelgate.testing import assert_exact, cases

ROW, COL = "tl.arange(0, 16)[:, None]", "tl.arange(0, 32)[None, :]"
row, col = torch.arange(16)[:, None], torch.arange(32)
#: Of a tile of 16 by 32.
MOVES = {
    "transpose": ("x.T", lambda x: x.T),
    "reshape": ("x.reshape(64, 8)", lambda x: x.reshape(64, 8)),
    "transpose_and_flatten": ("x.T.reshape(512)", lambda x: x.T.flatten()),
    "permute": (
        "x.reshape(4, 8, 16).permute(2, 0, 1)",
        lambda x: x.view(4, 8, 16).permute(2, 0, 1),
    ),
    "broadcast": ("x[:, None, :].broadcast_to(16, 4, 32)", lambda x: x[:, None].expand(16, 4, 32)),
    "join": ("tl.join(x, -x)", lambda x: torch.stack([x, -x], -1)),
    "interleave": ("tl.interleave(x, -x)", lambda x: torch.stack([x, -x], -1).flatten(1)),
    "split": ("tl.split(x.reshape(16, 16, 2))[1]", lambda x: x[:, 1::2]),
    "split_halves": ("tl.split(x.reshape(16, 2, 16).permute(0, 2, 1))[1]", lambda x: x[:, 16:]),
    "flip_rows": ("tl.flip(x, 0)", lambda x: x.flip(0)),
    "flip_columns": ("tl.flip(x, 1)", lambda x: x.flip(1)),
    "gather_rows": (
        f"tl.gather(x, (5 * {ROW} + {COL}) % 16, 0)",
        lambda x: x.gather(0, (5 * row + col) % 16),
    ),
    "gather_columns": (
        f"tl.gather(x, ({ROW} * {COL}) % 32, 1)",
        lambda x: x.gather(1, row * col % 32),
    ),
}


@cases("dtype, warps", [(int8, 4), (float16, 1), (float32, 8), (int64, 4)])
@cases("move", MOVES)
def test_move(gpu, move, dtype, warps):
    expression, function = MOVES[move]
    values = torch.randint(-127, 128, (16, 32)).to(dtype)
    want = function(values)
    assert_exact(of_tile(gpu, expression, values, want, warps), want)
