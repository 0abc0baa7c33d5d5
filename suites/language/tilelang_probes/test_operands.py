"""An operation reaches the same elements however its operands are named and laid out."""

import itertools

import torch

from kernelgate.fixtures.refusals import allowing
from kernelgate.suites.language.tilelang_probes import operands
from kernelgate.suites.language.tilelang_probes.building import build
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.comparing import assert_parts_exact
from kernelgate.suites.language.tilelang_probes.probe import packed, probe, sweep
from kernelgate.suites.language.tilelang_probes.strides import COLS, ROWS, strided
from kernelgate.testing import cases, deadline, same_kernel

pytestmark = deadline("launch", 8)

NO_INSTRUCTIONS = {"has no attribute 'ldg32'": "there is no `T.ldg32`"}
# Rows of 40 start at multiples of 16 bytes, which the wide instructions need. Rows of 32 touch.
PITCHES = [
    ("statements", 40, 48),
    ("instructions", 32, 32),
    ("instructions", 40, 32),
    ("instructions", 32, 40),
]


@same_kernel("pack")
@packed(
    sweep(operands.counter_named_as, "name", operands.NAMES)
    + sweep(operands.tile_named_as, "op, name", itertools.product(["copy", "add"], operands.NAMES))
)
def test_any_name_for_an_operand(gpu, probe, pack):
    check(gpu, probe, pack)


@cases("family, x_pitch, y_pitch", PITCHES)
def test_padded_rows(gpu, family, x_pitch, y_pitch):
    """Every element of `x` and of its padding differs, and the padding of `y` must stay zero."""
    moves = probe(strided, family=family, x_pitch=x_pitch, y_pitch=y_pitch)
    with allowing(NO_INSTRUCTIONS):
        kernel = build(gpu, moves)
    program = moves.program()
    values = torch.arange(1, ROWS * x_pitch + 1, dtype=torch.int32).view(ROWS, x_pitch)
    want = torch.zeros(len(program.parts), ROWS, y_pitch, dtype=torch.int32)
    y = gpu.inout(want)
    gpu.launch(lambda x, y: kernel(x[:, :COLS], y[..., :COLS]), gpu.input(values), y)
    want[..., :COLS] = program.reference(values[:, :COLS])["y"]
    assert_parts_exact(y, want, "y", program.parts)
