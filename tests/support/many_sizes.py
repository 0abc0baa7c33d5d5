"""Cases that take more guarded memory than the pool keeps."""

_HEADER = """
import ctypes, pytest, torch
from kernelgate.checks.memory import pages
from kernelgate.testing import assert_exact

def is_mapped(address, device):
    if device.type == "cuda":
        kind, memory_type = ctypes.c_uint(), 2
        query = ctypes.CDLL("libcuda.so.1").cuPointerGetAttribute
        return not query(ctypes.byref(kind), memory_type, ctypes.c_uint64(address)) and kind.value
    resident = ctypes.c_ubyte()
    page = ctypes.c_void_p(address)
    return not ctypes.CDLL(None).mincore(page, ctypes.c_size_t(1), ctypes.byref(resident))
"""

#: For a GPU or the CPU. The cases run in order, in one process.
SOURCE = f"""{_HEADER}
pages.POOL_BYTES = 16 * 2**20
outliving, taken = [], set()

def test_a_view_outlives_its_case(gpu):
    x = gpu.inout(torch.zeros(2**19))
    gpu.launch(lambda x: x.add_(7), x)
    outliving.append(x[5:9])

@pytest.mark.parametrize("size", range(1, 13))
def test_another_size(gpu, size):
    x = gpu.inout(torch.zeros(size * 2**19))
    gpu.launch(lambda x: taken.add((x.untyped_storage().data_ptr(), x.nbytes)) or x.add_(1), x)
    cycle = [x]
    cycle.append(cycle)

def test_the_view_is_whole_and_the_rest_is_unmapped(gpu):
    (view,) = outliving
    last, size = max(taken, key=lambda each: each[1])
    assert size > pages.POOL_BYTES
    assert not is_mapped(last + size // 2, view.device)
    assert sum(each.size for each in [*pages._in_use, *pages._pool]) <= 2 * pages.POOL_BYTES
    assert is_mapped(view.untyped_storage().data_ptr(), view.device)
    assert_exact(gpu.launch(torch.clone, view), torch.full((4,), 7))
"""

ON_GPU = f"""{_HEADER}
pages.POOL_BYTES = 0

def test_under_a_running_kernel(gpu):
    gpu.launch(torch.clone, gpu.input(torch.ones(1)))
    stretch = pages.take(2**24, "cuda")
    place = stretch.data_ptr(), stretch.device
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**9)
        stretch.fill_(1)
    del stretch
    pages.trim()
    torch.cuda.synchronize()
    assert not is_mapped(*place)

def test_in_a_graph_capture(gpu):
    x, stretch, graph = gpu.inout(torch.zeros(1)), pages.take(1, "cuda"), torch.cuda.CUDAGraph()
    gpu.launch(lambda x: x.add_(1), x)
    with torch.cuda.graph(graph):
        del stretch
        pages.trim()
        x.add_(1)
    graph.replay()
    assert x.item() == 2

def test_after_a_fault(gpu):
    gpu.launch(lambda x: x[torch.full((1,), 10**6, device="cuda")], gpu.input(torch.ones(4)))
"""
