"""Forward and backward against a float64 reference."""

from torch import bfloat16, float16

from kernelgate.fixtures.attention_inputs import DENSE, RAGGED, Sequences
from kernelgate.fixtures.production import assert_copies_close, on_the_gpu
from kernelgate.suites.triton_attention.launching import Attend, Variant
from kernelgate.testing import assert_close, cases, mutants, same_kernel, timed

# Each mask meets each grouping, head size and dtype.
KERNELS = [
    Variant(causal=True, kv_heads=2, channels=64, dtype=float16, stages=3),
    Variant(causal=True, kv_heads=4, channels=128, dtype=bfloat16, stages=2),
    Variant(causal=False, kv_heads=1, channels=128, dtype=float16, stages=1),
    Variant(causal=False, kv_heads=4, channels=64, dtype=bfloat16, stages=3),
]
GRID = [(kernel, lengths) for kernel in KERNELS for lengths in (*DENSE, *RAGGED)]
BATCH, LENGTH = 16, 2048


def check_forward(gpu, kernel, lengths, tensors, mutant=None):
    out, lse = Attend(gpu, kernel, lengths, tensors, mutant).forward()
    want = kernel.reference(lengths, tensors)
    assert_close(out, want.out, "out")
    assert_close(lse, want.lse, "lse")


def check_backward(gpu, kernel, lengths, tensors, mutant=None):
    dq, dk, dv = Attend(gpu, kernel, lengths, tensors, mutant).backward()
    want = kernel.reference(lengths, tensors)
    assert_close(dq, want.dq, "dq")
    assert_close(dk, want.dk, "dk")
    assert_close(dv, want.dv, "dv")


@same_kernel("kernel")
@cases("kernel, lengths", GRID)
def test_forward(gpu, kernel, lengths):
    check_forward(gpu, kernel, lengths, kernel.draw(lengths))


@same_kernel("kernel")
@cases("kernel, lengths", GRID)
def test_backward(gpu, kernel, lengths):
    check_backward(gpu, kernel, lengths, kernel.draw(lengths))


@mutants(
    causal_off_by_one="wrong",
    wrong_kv_head="wrong",
    missing_rescale="wrong",
    padding_keys_count="wrong",
)
def test_forward_is_guarded(gpu, mutant):
    lengths = Sequences("two_tiles", (100,), (100,), "negative")
    check_forward(gpu, KERNELS[0], lengths, KERNELS[0].draw(lengths), mutant)


@mutants(missing_row_sum="wrong", one_head_of_group="wrong")
def test_backward_is_guarded(gpu, mutant):
    lengths = Sequences("two_tiles", (100,), (100,))
    check_backward(gpu, KERNELS[0], lengths, KERNELS[0].draw(lengths), mutant)


def production(gpu, kernel):
    """A batch that repeats one sequence: what attends to it, and the sequence's reference."""
    if not gpu.target.runs:  # The kernel is the same at any size.
        return Attend(gpu, kernel, DENSE[0], kernel.draw(DENSE[0])), None
    one, batch = (Sequences("batch", (LENGTH,) * n, (LENGTH,) * n) for n in (1, BATCH))
    with on_the_gpu():
        tensors = kernel.draw(one)
        want = kernel.reference(one, tensors)
    return Attend(gpu, kernel, batch, [each.repeat(BATCH, 1, 1) for each in tensors]), want


@timed("forward", "backward of queries", "backward of keys")
@same_kernel("kernel")
@cases("kernel", KERNELS[:2])
def test_both_passes_at_production_size(gpu, kernel):
    attend, want = production(gpu, kernel)
    dq, dk, dv = attend.backward()
    assert_copies_close(attend.out, want.out, "out")
    assert_copies_close(dq, want.dq, "dq")
    assert_copies_close(dk, want.dk, "dk")
    assert_copies_close(dv, want.dv, "dv")
