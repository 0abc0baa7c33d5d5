"""The same kernel through the `gpu` fixture, which compiles it where there is no GPU."""

import torch

import compaction
from kernelgate.testing import assert_exact

SIZE = 4096


def test_atomic_result_used_twice(gpu):
    """The ticket is tested and then used as an index, and must still be drawn only once."""
    kernel = gpu.build(compaction.build, SIZE, gpu.target.arch)
    live = gpu.input(torch.ones(SIZE, dtype=torch.int32))
    count = gpu.inout(torch.zeros(1, dtype=torch.int32))
    slots = gpu.output(SIZE, dtype=torch.int32, any_order=True)
    gpu.launch(kernel, live, count, slots)
    assert_exact(count, torch.tensor([SIZE], dtype=torch.int32))
    assert_exact(slots, torch.arange(SIZE, dtype=torch.int32), any_order=True)
