"""A test as the project had it, which knows nothing of kernelgate."""

import pytest
import torch

import compaction


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_counts_the_live_entries():
    live = (torch.arange(4096, device="cuda") % 3 == 0).int()
    count = torch.zeros(1, dtype=torch.int32, device="cuda")
    compaction.build(4096)(live, count, torch.empty_like(live))
    assert count.item() == live.sum().item()
