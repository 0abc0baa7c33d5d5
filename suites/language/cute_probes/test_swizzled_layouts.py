"""Layout algebra keeps a swizzle, whether or not the rows are a power of two."""

import torch

from kernelgate.suites.language.cute_probes.swizzled_layouts import (
    COLS,
    PARTS,
    SHAPE,
    TILE,
    TILES,
    build,
    build_tile,
    swizzled,
)
from kernelgate.testing import assert_exact, cases

SWIZZLE = (3, 4, 3)


# The swizzle moves offsets from 128 on, so it changes only the last two.
@cases("rows", [8, 12, 128, 192])
@cases("part", PARTS)
def test_part_keeps_its_offsets(gpu, part, rows):
    kernel = gpu.build(build, part, rows, SWIZZLE)
    out = gpu.output(rows, dtype=torch.int32)
    gpu.launch(kernel, out)
    want = [swizzled(row * COLS, *SWIZZLE) for row in range(rows)]
    assert_exact(out, torch.tensor(want), "out")


@cases("pitch", ["static", "dynamic"])
@cases("part", TILES)
def test_tile_keeps_its_elements(gpu, part, pitch):
    """The tile holds both bits of an XOR, so it stays swizzled. A wrong read stays within `x`."""
    swizzle, size = (2, 2, 2), SHAPE[0] * SHAPE[1]
    kernel = gpu.build(build_tile, part, pitch, swizzle)
    x = torch.arange(2 * size, dtype=torch.int32)
    out = gpu.output(*TILE, dtype=torch.int32)
    gpu.launch(kernel, gpu.input(x), out, SHAPE[1])
    assert_exact(out, swizzled(x[:size], *swizzle).view(SHAPE)[TILE[0] :, TILE[1] :], "out")
