"""Answers `torch.cuda` for a simulated GPU."""

import contextlib
import types
from collections.abc import Callable
from typing import Any, Self

import torch

from kernelgate.case.hooks import do_nothing
from kernelgate.checks.no_gpu.marks import CUDA, calling_module, is_torch
from kernelgate.checks.no_gpu.state import STATE
from kernelgate.machine.gpu_models import GpuModel

#: What every pair of events measures. It is long, so that a benchmark repeats its launch little.
_MILLISECONDS = 1000.0

_DOING_NOTHING = (
    *("init", "_lazy_init", "synchronize", "empty_cache", "ipc_collect", "set_device", "_sleep"),
    *("set_stream", "set_per_process_memory_fraction", "reset_peak_memory_stats", "set_rng_state"),
    *("reset_max_memory_allocated", "manual_seed", "manual_seed_all", "set_sync_debug_mode"),
)
_ZERO: tuple[str, ...] = (
    "current_device",
    "memory_allocated",
    "max_memory_allocated",
    "memory_reserved",
)
_ZERO += ("_exchange_device", "_maybe_exchange_device")

_torch: Any = torch


class _Context(contextlib.ContextDecorator):
    __init__ = __exit__ = do_nothing

    def __enter__(self) -> Self:
        return self


class Event:
    __init__ = record = wait = synchronize = do_nothing

    def query(self) -> bool:
        return True

    def elapsed_time(self, end: object) -> float:
        return _MILLISECONDS


class Stream(_Context):
    cuda_stream = stream_id = device_index = 0
    device = CUDA
    synchronize = wait_stream = wait_event = do_nothing

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()


class CUDAGraph:
    """The captured code runs once as it is, which compiles its kernels."""

    __init__ = capture_begin = capture_end = reset = pool = do_nothing

    def replay(self) -> None:
        STATE.skipped_launch = True


class _Properties(types.SimpleNamespace):
    """dynamo takes an instance for a constant, if `torch.cuda` names its class."""


class _GeneratorType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)


class Generator(metaclass=_GeneratorType):
    def __new__(cls, device: object = None) -> Any:
        return torch._C.Generator()


class _Version(types.ModuleType):
    """Libraries take a torch that names no CUDA version for one that drives another GPU."""

    @property
    def cuda(self) -> str | None:
        return None if is_torch(calling_module()) else "13.0"


def install(model: GpuModel) -> None:
    stream = Stream()
    answers = {
        **dict.fromkeys(_DOING_NOTHING),
        **dict.fromkeys(_ZERO, 0),
        "get_device_properties": _properties(model),
        "get_device_capability": model.capability,
        "get_device_name": model.name,
        "current_stream": stream,
        "default_stream": stream,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "mem_get_info": (model.memory, model.memory),
        "get_rng_state": torch.get_rng_state(),
        "graph_pool_handle": None,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *args, _answer=answer, **kwargs: _answer)
    vars(torch.cuda).update(
        is_available=lambda: not is_torch(calling_module()),
        device_count=lambda: int(not is_torch(calling_module())),
        _CudaDeviceProperties=_Properties,
        Event=Event,
        Stream=Stream,
        ExternalStream=Stream,
        CUDAGraph=CUDAGraph,
        **dict.fromkeys(("device", "device_of", "stream", "graph", "_DeviceGuard"), _Context),
    )
    vars(torch.cuda.nvtx).update(range_push=do_nothing, range_pop=do_nothing, mark=do_nothing)
    _torch._C._cuda_getCurrentRawStream = lambda device: 0
    _torch.Generator = Generator
    # With deterministic algorithms on, torch would write to every page of a large reference.
    _torch._C._set_deterministic_fill_uninitialized_memory(False)
    _use_the_cpus_autocast()
    if not torch.version.cuda:
        torch.version.__class__ = _Version


def _properties(model: GpuModel) -> object:
    return _Properties(
        name=model.name,
        major=model.capability[0],
        minor=model.capability[1],
        multi_processor_count=model.multiprocessors,
        total_memory=model.memory,
        shared_memory_per_block=48 * 1024,
        shared_memory_per_block_optin=model.shared_memory,
        shared_memory_per_multiprocessor=model.shared_memory_per_multiprocessor,
        max_threads_per_multi_processor=model.threads_per_multiprocessor,
        max_threads_per_block=1024,
        regs_per_multiprocessor=65536,
        L2_cache_size=model.l2_cache,
        warp_size=32,
    )


def _use_the_cpus_autocast() -> None:
    """The tensors are on the CPU, so only its autocast can change their types."""

    def on_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(device_type: Any = "cuda", *args: Any) -> Any:
            if not isinstance(device_type, str):  # A setter's older form, which is for CUDA.
                return function("cpu", device_type)
            return function(device_type.replace("cuda", "cpu"), *args)

        return call

    getters = ("is_autocast_enabled", "get_autocast_dtype")
    for name in (*getters, "set_autocast_enabled", "set_autocast_dtype"):
        setattr(torch, name, on_cpu(getattr(torch, name)))
    _torch.get_autocast_gpu_dtype = torch.get_autocast_dtype
    construct = torch.autocast.__init__

    def autocast(self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
        construct(self, device_type, dtype, *args, **kwargs)

    _torch.autocast.__init__ = autocast
