"""Layout algebra keeps a swizzle, whether or not the rows are a power of two."""

import torch

from kernelgate.suites.language.cute_probes.swizzled_layouts import COLS, PARTS, build, swizzled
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
