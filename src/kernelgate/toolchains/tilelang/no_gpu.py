"""Lets TileLang answer queries, and allocate a kernel's outputs, on a simulated GPU."""

from typing import Any

from kernelgate.machine.gpu_models import GpuModel
from kernelgate.toolchains.patching import Function, Patch, replacing

_DRIVER = "tilelang.carver.arch.driver.cuda_driver"


def patches(model: GpuModel) -> list[Patch]:
    # By their numbers in the CUDA runtime's `cudaDeviceAttr`.
    attributes = {1: 1024, 12: 65536, 81: model.shared_memory + 1024, 108: model.l2_cache}
    version = "{}.{}".format(*model.capability)

    def with_default(read: Function) -> Function:
        def read_version(*args: Any, **kwargs: Any) -> Any:
            try:
                return read(*args, **kwargs)
            except ValueError:  # No target was given, so it asked for the GPU's.
                return version

        return read_version

    return [
        Patch(
            "device queries",
            replacing(lambda attr, device_id=0: attributes.get(attr)),
            (f"{_DRIVER}:get_device_attribute",),
        ),
        Patch(
            "device properties", replacing(_properties), (f"{_DRIVER}:get_cuda_device_properties",)
        ),
        Patch(
            "the default target",
            with_default,
            ("tilelang.contrib.nvcc:get_target_compute_version",),
        ),
    ]


def _properties(device_id: int = 0) -> object:
    import torch

    return torch.cuda.get_device_properties(device_id)


def dry_run(adapter: Any, /, *args: Any, **kwargs: Any) -> Any:
    """What a launch returns: the outputs that `out_idx` names."""
    import torch

    outputs = [adapter.params[index] for index in adapter.result_idx]
    sizes = _symbolic_sizes(adapter, args) if outputs else {}
    results = [
        torch.empty(_shape(each, sizes), dtype=each.torch_dtype(), device="cuda")
        for each in outputs
    ]
    return results[0] if len(results) == 1 else results


def _symbolic_sizes(adapter: Any, args: tuple[Any, ...]) -> dict[str, int]:
    """By name, the values that these arguments give to the kernel's variables."""
    function, sizes = adapter.prim_func, {}
    inputs = [each for at, each in enumerate(function.params) if at not in adapter.result_idx]
    for param, value in zip(inputs, args, strict=True):
        if param not in function.buffer_map:
            sizes[str(param)] = value
        elif value is not None:
            buffer = function.buffer_map[param]
            pairs = zip(buffer.shape, value.shape, strict=False)
            strides = zip(buffer.strides, value.stride(), strict=False)
            sizes |= {str(size): number for size, number in (*pairs, *strides)}
    return sizes


def _shape(param: Any, sizes: dict[str, int]) -> list[int]:
    shape = [_evaluate(size, sizes) for size in param.shape]
    if (bits := param.dtype.bits * param.dtype.lanes) < 8:  # torch packs such types into bytes.
        shape[-1] = shape[-1] * bits // (8 * param.torch_dtype().itemsize)
    return shape


def _evaluate(size: Any, sizes: dict[str, int]) -> int:
    from tilelang import tvm

    if str(size) in sizes:
        return sizes[str(size)]
    if isinstance(size, int) or (hasattr(size, "value") and isinstance(size.value, int)):
        return int(size)
    tir = getattr(tvm, "tirx", None) or tvm.tir  # It was renamed in 0.1.10.
    values = {
        each: tir.IntImm(each.dtype, sizes[str(each)]) for each in tir.analysis.undefined_vars(size)
    }
    return int(tvm.arith.Analyzer().simplify(tir.stmt_functor.substitute(size, values)))
