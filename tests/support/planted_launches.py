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

def test_returned_view_of_an_unspecified_output(gpu):
    gpu.launch(lambda y: (y[1:].fill_(1), y[:]), gpu.output(7, unspecified=torch.arange(7) == 0))

@pytest.mark.parametrize("dtype", ["bool", "complex128", "float8_e4m3fn"])
def test_unwritten(gpu, dtype):
    y = gpu.output(7, dtype=getattr(torch, dtype))
    gpu.launch(lambda y: y[1:].view(torch.uint8).fill_(1), y)

def test_any_order_of_zeros_and_complex_numbers(gpu):
    want = torch.complex(torch.tensor([0.0, -0.0, 1, 1]), torch.tensor([0.0, 0.0, 2, 3]))
    y = gpu.output(4, dtype=want.dtype, any_order=True)
    gpu.launch(lambda y: y.copy_(want.flip(0) if next(launches) % 2 else want), y)
    assert_exact(y, want, any_order=True, signed_zero=True)

LAYOUTS = dict(
    transposed=lambda x: x.view(4, 6).t(),
    channels_last=lambda x: x.view(1, 2, 3, 4).contiguous(memory_format=torch.channels_last),
    padded=lambda x: x.view(4, 6)[:, 1:4],
    expanded=lambda x: x[:6].expand(4, 6),
    overlapping=lambda x: x.unfold(0, 4, 2),
)

def test_guarded_tensors_keep_their_strides(gpu):
    def kernel(x, y):
        assert x.stride() == y.stride() == values.stride()
        y.as_strided((1,), (1,)).fill_(-1)
        return x.clone()
    for layout in LAYOUTS.values():
        values = layout(torch.arange(24.0))
        y = gpu.inout(values)
        assert_exact(gpu.launch(kernel, gpu.input(values), y), values)
        assert_exact(y, values.where(values != values.min(), -1))

PADDED = dict(
    reads_gap=lambda x, y: y.copy_(x + 0 * beyond(x, 3)),
    writes_gap=lambda x, y: (y.copy_(x), beyond(y, 3).fill_(1)),
    writes_input=lambda x, y: (y.copy_(x), x[2, 1].add_(1)),
    reads_after=lambda x, y: y.copy_(x + 0 * beyond(x, 21).nan_to_num()),
)

@pytest.mark.parametrize("kernel", PADDED)
def test_padded_rows(gpu, kernel):
    values = LAYOUTS["padded"](torch.arange(24.0))
    y = gpu.inout(values)
    gpu.launch(PADDED[kernel], gpu.input(values, align=4), y)
    assert_exact(y, values)

def test_unguarded_tensors_keep_their_layout(gpu):
    def kernel(x):
        layout = [*x.stride(), x.storage_offset(), x.data_ptr() % 256, x.is_conj(), x.is_neg()]
        return torch.tensor(layout), x.clone()
    base = torch.arange(24.0, device=gpu.output(0).device)
    waves = torch.complex(base, base + 1)
    others = base[1:], base[:0], waves.conj(), waves.conj().imag
    for x in (*(layout(base) for layout in LAYOUTS.values()), *others):
        assert_exact(gpu.launch(kernel, x)[1], x)

ALIASES = dict(
    same=lambda x: (x, x),
    views=lambda x: (x[:6], x[2:]),
    types=lambda x: (x.view(torch.int32), x),
    storages=lambda x: (x[:6], torch.from_dlpack(x[2:])),
)

@pytest.mark.parametrize("guarded", [False, True])
def test_arguments_keep_their_aliasing(gpu, guarded):
    def kernel(a, b, y):
        a.add_(1)
        y.copy_(b[:4])
    for alias in ALIASES.values():
        y = gpu.output(4)
        a, b = alias(gpu.inout(torch.zeros(8)) if guarded else torch.zeros(8, device=y.device))
        gpu.launch(kernel, a, b, y)
        assert_exact(a, torch.ones(len(a)))
        assert y.all()

@pytest.mark.parametrize("guarded", [False, True])
def test_gradients_are_taken_once(gpu, guarded):
    def kernel(x, doubled):
        x.square().sum().backward()
        return x.grad.clone(), doubled.add_(1) * doubled.requires_grad
    x = gpu.input(torch.ones(3))
    x = (x if guarded else x.clone()).requires_grad_()
    for times in (1, 2):
        gpu.launch(kernel, x, 2 * x)
        assert_exact(x.grad, torch.full((3,), 2 * times))

def test_unguarded_output_is_resized(gpu):
    x = gpu.input(torch.ones(3))
    gpu.launch(torch.neg, x, out=x.new_empty(0))

def test_unguarded_tensor_races(gpu):
    y = gpu.output(3)
    x = torch.zeros(6, device=y.device)
    gpu.launch(lambda a, b, y: (a.add_(next(launches)), y.copy_(b)), x[:4], x[::2], y)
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
        "test_returned_view_of_an_unspecified_output": "passed",
        "test_unwritten[bool]": "wrong",
        "test_unwritten[complex128]": "wrong",
        "test_unwritten[float8_e4m3fn]": "wrong",
        "test_any_order_of_zeros_and_complex_numbers": "passed",
        "test_guarded_tensors_keep_their_strides": "passed",
        "test_padded_rows[reads_gap]": "wrong",
        "test_padded_rows[writes_gap]": "fault",
        "test_padded_rows[writes_input]": "fault",
        "test_padded_rows[reads_after]": unmapped,
        "test_unguarded_tensors_keep_their_layout": "passed",
        "test_arguments_keep_their_aliasing[False]": "passed",
        "test_arguments_keep_their_aliasing[True]": "passed",
        "test_gradients_are_taken_once[False]": "passed",
        "test_gradients_are_taken_once[True]": "passed",
        "test_unguarded_output_is_resized": "passed",
        "test_unguarded_tensor_races": "wrong",
    }
