"""The Blackwell forward, which has schedulers of its own. Other GPUs only compile it."""

from torch import bfloat16

from kernelgate.fixtures.attention import attention
from kernelgate.fixtures.attention_inputs import DENSE, RAGGED
from kernelgate.suites.flash_attention_4.library import Attend, Variant, load
from kernelgate.testing import assert_close, cases, for_arch

KERNELS = [
    Variant("dense", causal=False, kv_heads=4, channels=128, dtype=bfloat16),
    Variant("dense", causal=True, kv_heads=2, channels=128, dtype=bfloat16),
    Variant("varlen", causal=True, kv_heads=4, channels=128, dtype=bfloat16),
    # In older releases, this head size has the third scheduler that could lose its flag.
    Variant("dense", causal=False, kv_heads=4, channels=256, dtype=bfloat16),
]


@for_arch("sm_100a")
@cases("kernel", KERNELS)
def test_forward(gpu, kernel):
    lengths = DENSE[-1] if kernel.layout == "dense" else RAGGED[0]
    attend = Attend(load(gpu), kernel, lengths)
    q, k, v, dout = kernel.draw(lengths)
    out, _ = gpu.call(attend.forward, *map(gpu.input, (q, k, v)))
    want = attention(q, k, v, dout, lengths.q_lengths, lengths.k_lengths, causal=kernel.causal)
    assert_close(out, want.out, "out")
