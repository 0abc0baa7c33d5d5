from kernelgate.fixtures.attention_inputs import Sequences
from kernelgate.suites.triton_attention.launching import HEADS
from kernelgate.suites.triton_attention.test_attention import KERNELS, check_backward, check_forward
from kernelgate.testing import mutants

KERNEL, ROWS = KERNELS[0], 256
LENGTHS = Sequences("usual", (ROWS, ROWS), (ROWS, ROWS))


def tensors(draw):
    heads = (HEADS, KERNEL.kv_heads, KERNEL.kv_heads, HEADS)
    return [draw(2 * ROWS, each, KERNEL.channels, dtype=KERNEL.dtype) for each in heads]


@mutants(
    causal_off_by_one="wrong",
    wrong_kv_head="wrong",
    missing_rescale="wrong",
    padding_keys_count="wrong",
)
def test_forward(gpu, draw, mutant):
    check_forward(gpu, KERNEL, LENGTHS, tensors(draw), mutant)


@mutants(missing_row_sum="wrong", one_head_of_group="wrong")
def test_backward(gpu, draw, mutant):
    check_backward(gpu, KERNEL, LENGTHS, tensors(draw), mutant)
