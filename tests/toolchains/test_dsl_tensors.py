"""What the CuTe DSL is told of a tensor on a simulated GPU."""

import ctypes

import pytest
import torch

from kernelgate.toolchains.cutlass_dsl.no_gpu import _OnCuda


@pytest.mark.parametrize("start", [0, 3])
def test_a_storage_is_aligned_as_on_a_gpu_and_a_view_keeps_its_offset(start):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer_of = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
    for tensor in [torch.empty(8)[start:] for _ in range(16)]:
        capsule = _OnCuda(tensor).__dlpack__()
        data = ctypes.c_size_t.from_address(pointer_of(capsule, b"dltensor")).value
        assert data % 256 == 4 * start
