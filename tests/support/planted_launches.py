"""Cases whose "kernel" is a torch function, so that the same faults run on a GPU or on the CPU."""

SOURCE = """
import itertools, pytest, torch
from kernelgate.testing import assert_exact

launches = itertools.count()

def beyond(tensor, offset):
    "One element at a flat offset that torch would refuse."
    storage = torch._C._construct_storage_from_data_pointer(
        tensor.data_ptr() + offset * tensor.element_size(), tensor.device, 16)
    return torch.empty(0, device=tensor.device).set_(storage, 0, (1,), (1,))

KERNELS = dict(
    honest=lambda x, y: y.copy_(x),
    unwritten=lambda x, y: y[1:].copy_(x[1:]),
    writes_input=lambda x, y: (y.copy_(x), x[3:].add_(1)),
    writes_slack=lambda x, y: (y.copy_(x), beyond(y, len(y)).fill_(1)),
    reads_after=lambda x, y: y.copy_(x + 0 * beyond(x, len(x)).nan_to_num()),
    reads_before=lambda x, y: y.copy_(x + 0 * beyond(x, -1).nan_to_num()),
    races=lambda x, y: y.copy_(x + next(launches) % 2),
)

@pytest.mark.parametrize("kernel", KERNELS)
def test_copy(gpu, kernel):
    x, y = gpu.input(torch.ones(7), align=4), gpu.output(7)
    gpu.launch(KERNELS[kernel], x, y)
    assert_exact(y, torch.ones(7))

def test_declared_atomics(gpu):
    gpu.launch(KERNELS["races"], gpu.input(torch.ones(7)), gpu.output(7), atomics=True)

def test_declared_unspecified(gpu):
    first = torch.arange(7) == 0
    y = gpu.output(7, unspecified=first)
    gpu.launch(KERNELS["unwritten"], gpu.input(torch.ones(7)), y)
    assert_exact(y, torch.ones(7), unspecified=first)

def test_declared_any_order(gpu):
    y = gpu.output(7, dtype=torch.int32, any_order=True)
    gpu.launch(lambda y: y.copy_(torch.arange(-1, 6).roll(next(launches))), y)
    assert_exact(y, torch.arange(-1, 6), any_order=True)

def test_in_place_through_views_and_a_chain(gpu):
    total, y = gpu.inout(torch.zeros(2, 3)), gpu.output(3)
    own = torch.zeros(1, device=y.device)
    gpu.launch(lambda column, own: (column.add_(1), own.add_(1)), total[:, 1], own=own)
    gpu.launch(lambda total, y: y.copy_(total.sum(0)), total, y)
    gpu.launch(lambda pair: pair[0].add_(pair[1]), [y, own])
    assert_exact(y, torch.tensor([1, 3, 1]))

def test_empty_and_scalar(gpu):
    y = gpu.output(dtype=torch.bfloat16)
    gpu.launch(lambda x, y, z: y.copy_(x.sum()), gpu.input(torch.ones(0, 3)), y, gpu.output(0))
    assert_exact(y, torch.tensor(0))

def test_returned_tensor_races(gpu):
    gpu.call(lambda x: x + next(launches), gpu.input(torch.ones(7)))
"""


def expected(unmapped):
    """`unmapped` is the outcome of touching a guard page: the CPU's is a crash."""
    return {
        "test_copy[honest]": "passed",
        "test_copy[unwritten]": "wrong",
        "test_copy[writes_input]": "fault",
        "test_copy[writes_slack]": "fault",
        "test_copy[reads_after]": unmapped,
        "test_copy[reads_before]": unmapped,
        "test_copy[races]": "wrong",
        "test_declared_atomics": "passed",
        "test_declared_unspecified": "passed",
        "test_declared_any_order": "passed",
        "test_in_place_through_views_and_a_chain": "passed",
        "test_empty_and_scalar": "passed",
        "test_returned_tensor_races": "wrong",
    }
