"""Lets the CuTe DSL take tensors and answer queries on a simulated GPU."""

import ctypes
import functools
from typing import Any

from kernelgate.machine.gpu_models import GpuModel
from kernelgate.toolchains.patching import Function, Patch, kernel_of, launching, replacing

_HARDWARE = "cutlass.utils.hardware_info:HardwareInfo"
_RUNTIME = "cutlass.base_dsl.runtime.cuda"
#: In a `DLManagedTensor`, the offset of its device's type, and the value for CUDA.
_DEVICE_TYPE, _CUDA = 8, 2
#: A GPU's allocations are aligned to this many bytes, and torch's on the CPU only to 64.
_ALIGNMENT = 256


class _OnCuda:
    """Exports a tensor as if it were on a GPU. Any other would be compiled for generic memory."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor

    def __dlpack__(self, **options: Any) -> object:
        import torch

        capsule = torch._C._to_dlpack(self._tensor.detach())
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_int.from_address(address + _DEVICE_TYPE).value = _CUDA
        # The DSL checks the alignment of the data, which is the first field. No launch reads it.
        excess = self._tensor.untyped_storage().data_ptr() % _ALIGNMENT
        ctypes.c_size_t.from_address(address).value -= excess
        return capsule


def _taking_tensors(construct: Function) -> Function:
    def constructed(self: object, tensor: Any, *args: Any, **kwargs: Any) -> None:
        on_gpu = getattr(tensor, "is_cuda", False)
        construct(self, _OnCuda(tensor) if on_gpu else tensor, *args, **kwargs)

    return constructed


def _not_loading(to: Function) -> Function:
    """An executor would load the kernel. The function itself can be called in the same ways."""
    return lambda self, *args, **kwargs: self if kernel_of(self) else to(self, *args, **kwargs)


def _answering(model: GpuModel, ask: Function) -> Function:
    """The compiler asks for shared memory itself, where a launch sets `min_blocks_per_mp`."""
    answers = {
        "COMPUTE_CAPABILITY_MAJOR": model.capability[0],
        "COMPUTE_CAPABILITY_MINOR": model.capability[1],
        "MULTIPROCESSOR_COUNT": model.multiprocessors,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": model.shared_memory,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": model.shared_memory_per_multiprocessor,
        "MAX_THREADS_PER_MULTIPROCESSOR": model.threads_per_multiprocessor,
        "L2_CACHE_SIZE": model.l2_cache,
    }

    def answer(attribute: Any, *args: Any, **kwargs: Any) -> Any:
        name = attribute.name.removeprefix("CU_DEVICE_ATTRIBUTE_")
        return answers[name] if name in answers else ask(attribute, *args, **kwargs)

    return answer


def patches(model: GpuModel, functions: tuple[str, ...]) -> list[Patch]:
    """`functions` are the classes of compiled functions that load their kernel at a launch."""
    queries: dict[str, Function] = {
        "__init__": lambda *_, **__: None,
        "get_device_multiprocessor_count": lambda self: model.multiprocessors,
        "get_l2_cache_size_in_bytes": lambda self: model.l2_cache,
        "get_max_active_clusters": lambda self, cluster_size, *_, **__: (
            model.multiprocessors // cluster_size
        ),
    }
    calls = [f"{functions[0]}.{name}" for name in ("__call__", "run_compiled_program")]
    return [
        Patch("tensors", _taking_tensors, ("cutlass.cute.runtime:_Tensor.__init__",)),
        Patch("executors without a GPU", _not_loading, [f"{each}.to" for each in functions]),
        Patch("launches without a GPU", launching, calls),
        Patch(
            "device queries",
            functools.partial(_answering, model),
            (f"{_RUNTIME}:get_device_attribute",),
        ),
        Patch(
            "device queries",
            replacing(lambda *_, **__: model.capability),
            (f"{_RUNTIME}:get_compute_capability_major_minor",),
        ),
        *(
            Patch("device queries", replacing(answer), (f"{_HARDWARE}.{name}",))
            for name, answer in queries.items()
        ),
    ]
