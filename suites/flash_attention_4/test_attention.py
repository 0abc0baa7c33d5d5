"""Forward and backward against a float64 reference."""

from torch import bfloat16, float16

from kernelgate.fixtures.attention import attention
from kernelgate.fixtures.attention_inputs import DENSE, RAGGED, Sequences
from kernelgate.fixtures.production import assert_copies_close, on_the_gpu
from kernelgate.suites.flash_attention_4.library import Attend, Variant, load
from kernelgate.testing import assert_close, cases, deadline, same_kernel, timed

# The kernels take milliseconds and the references a second, so a hang need not cost a minute.
pytestmark = [same_kernel("kernel"), deadline("launch", 8)]

# Every layout, mask and grouping; head size and dtype meet each of those, and each other.
KERNELS = [
    Variant("dense", causal=False, kv_heads=4, channels=64, dtype=float16),
    Variant("dense", causal=False, kv_heads=1, channels=128, dtype=bfloat16),
    Variant("dense", causal=True, kv_heads=4, channels=128, dtype=float16),
    Variant("dense", causal=True, kv_heads=2, channels=64, dtype=bfloat16),
    Variant("varlen", causal=False, kv_heads=4, channels=64, dtype=bfloat16),
    Variant("varlen", causal=False, kv_heads=2, channels=128, dtype=float16),
    Variant("varlen", causal=True, kv_heads=4, channels=128, dtype=bfloat16),
    Variant("varlen", causal=True, kv_heads=1, channels=64, dtype=float16),
]
GRID = [(k, lengths) for k in KERNELS for lengths in (DENSE if k.layout == "dense" else RAGGED)]

# Dense, with heads of 128. The variable-length call copies its offsets, and so waits for the GPU.
TIMED = KERNELS[1:3]
BATCH, LENGTH = 32, 2048


@cases("kernel, lengths", GRID)
def test_forward(gpu, kernel, lengths):
    attend = Attend(load(gpu), kernel, lengths)
    q, k, v, dout = kernel.draw(lengths)
    out, lse = gpu.call(attend.forward, *map(gpu.input, (q, k, v)))
    want = attention(q, k, v, dout, lengths.q_lengths, lengths.k_lengths, causal=kernel.causal)
    assert_close(out, want.out, "out")
    assert_close(lse, want.lse, "lse")


@cases("kernel, lengths", GRID)
def test_backward(gpu, kernel, lengths):
    attend = Attend(load(gpu), kernel, lengths)
    tensors = kernel.draw(lengths)
    backward = attend.backward if gpu.target.runs else attend.compile_backward
    dq, dk, dv = gpu.call(backward, *map(gpu.input, tensors), atomics=True)
    want = attention(*tensors, lengths.q_lengths, lengths.k_lengths, causal=kernel.causal)
    assert_close(dq, want.dq, "dq")
    assert_close(dk, want.dk, "dk")
    assert_close(dv, want.dv, "dv")


def production(gpu, kernel):
    """A batch that repeats one sequence: what attends to it, its tensors, and the reference."""
    if not gpu.target.runs:  # The kernel is the same at any size.
        return Attend(load(gpu), kernel, DENSE[0]), kernel.draw(DENSE[0]), None
    attend = Attend(load(gpu), kernel, Sequences("batch", (LENGTH,) * BATCH, (LENGTH,) * BATCH))
    with on_the_gpu():
        tensors = kernel.draw(Sequences("one", (LENGTH,), (LENGTH,)))
        want = attention(*tensors, (LENGTH,), (LENGTH,), causal=kernel.causal)
    return attend, [tensor.repeat(BATCH, 1, 1) for tensor in tensors], want


@timed("forward")
@cases("kernel", TIMED)
def test_forward_at_production_size(gpu, kernel):
    attend, tensors, want = production(gpu, kernel)
    out, lse = gpu.call(attend.forward, *map(gpu.input, tensors[:3]))
    assert_copies_close(out, want.out, "out")
    assert_copies_close(lse, want.lse, "lse")


@timed("forward and backward")
@cases("kernel", TIMED)
def test_backward_at_production_size(gpu, kernel):
    attend, tensors, want = production(gpu, kernel)
    backward = attend.backward if gpu.target.runs else attend.compile_backward
    dq, dk, dv = gpu.call(backward, *map(gpu.input, tensors), atomics=True)
    assert_copies_close(dq, want.dq, "dq")
    assert_copies_close(dk, want.dk, "dk")
    assert_copies_close(dv, want.dv, "dv")
