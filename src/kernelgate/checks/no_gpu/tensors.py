"""Makes a "cuda" tensor an ordinary CPU tensor whose storage is marked.

Autograd, custom operators and data-dependent shapes then work as they are. A dispatch mode places
and marks each result. Outside torch's own code, a marked tensor says that it is on `cuda:0`.
"""

import contextlib
import ctypes
import functools
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
import torch.utils._device
from torch import Tensor
from torch._C import DispatchKey
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from kernelgate.checks.no_gpu.state import STATE

CUDA, _CPU, _META = torch.device("cuda", 0), torch.device("cpu"), torch.device("meta")

#: An operation on a tensor of this many elements gives only the shapes of its results.
LARGE = 2**14
#: The C library takes an allocation of this size straight from the kernel, which has zeroed it.
_ZEROED_BYTES = 32 * 2**20

_ON_GPU, _UNCOMPUTED = "_kernelgate_on_gpu", "_kernelgate_uncomputed"
#: These operations only allocate, or only change how memory is viewed.
_ALLOCATING = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty"}
_ALLOCATING |= {"new_empty_strided"}
_VIEWING = {"_unsafe_view", "set_", "resize_", "resize_as_", "lift_fresh"}

_FACTORIES = ("empty", "empty_like", "zeros", "zeros_like", "ones", "full", "arange", "rand", "randn")
_FACTORIES += ("randint", "randperm")

_C: Any = torch._C


def _real(name: str) -> Callable[..., Any]:
    """A member of torch's own class. A function mode would look it up again, and find ours."""
    member = getattr(_C.TensorBase, name)

    def call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        with _C.DisableTorchFunction():
            return (member if callable(member) else member.__get__)(*args, **kwargs)

    return call


_real_device, _real_to = _real("device"), _real("to")


def is_on_gpu(tensor: Tensor) -> bool:
    return _ON_GPU in _marks(tensor)


def mark_uncomputed(value: object) -> None:
    """Any case that reads these tensors later has no values to check either."""
    for tensor in filter(is_on_gpu, _tensors(value)):
        _marks(tensor)[_UNCOMPUTED] = True


def is_called_by_torch(depth: int = 2) -> bool:
    """torch's own Python code must see the truth, or it would call into CUDA."""
    name: str = sys._getframe(depth).f_globals.get("__name__", "")
    return name.startswith("torch.") or name == "torch"


def enter_thread() -> None:
    """The mode, like the setting that lets it see `torch.tensor`, holds for one thread."""
    _C._set_only_lift_cpu_tensors(True)
    _C._push_on_torch_dispatch_stack(_MODE)


def install() -> None:
    _C._ensureCUDADeviceGuardSet()
    for name, (on_gpu, elsewhere) in {
        "device": (CUDA, _real_device),
        "is_cuda": (True, _real("is_cuda")),
        "is_cpu": (False, _real("is_cpu")),
    }.items():
        setattr(Tensor, name, property(_answering(on_gpu, elsewhere)))
    methods = {
        "get_device": _answering(0, _real("get_device")),
        "to": _to,
        "cuda": lambda self, device=None, non_blocking=False, **kw: _to(self, CUDA, **kw),
        "cpu": lambda self, **options: _to(self, _CPU, **options),
        "pin_memory": lambda self, device=None: self,
        "record_stream": lambda self, stream: None,
    }
    for name, method in methods.items():
        setattr(Tensor, name, method)
    for name in ("tensor", "as_tensor", "asarray"):
        setattr(torch, name, _from_data(getattr(torch, name)))
    for name in _FACTORIES:
        setattr(torch, name, _taking_a_number(getattr(torch, name)))
    enter_thread()


class _Mode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Else the first operation would import torch._dynamo, which takes seconds.

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        __tracebackhide__ = True
        kwargs = kwargs or {}
        if types and any(
            kind.__torch_dispatch__ is not Tensor.__torch_dispatch__ for kind in types
        ):
            return NotImplemented  # A subclass unwraps its own tensors, and comes back with those.
        if _C._get_dispatch_mode(_C._TorchDispatchModeKey.FAKE):
            return func(*args, **kwargs)
        inputs = list(_tensors((args, kwargs)))
        marks = [_marks(tensor) for tensor in inputs]
        kwargs = kwargs | _unpinned(kwargs)
        on_gpu = any(_ON_GPU in each for each in marks)
        if (device := kwargs.get("device")) is not None:
            # torch passes a tensor's real device on, so only a copy asks for the CPU in earnest.
            stays = on_gpu and device.type == "cpu" and _moving.to != "cpu"
            on_gpu = stays or "cuda" in (device.type, _moving.to)
            kwargs = {**kwargs, "device": _CPU} if device.type == "cuda" else kwargs
        uncomputed = any(_UNCOMPUTED in each for each in marks)
        if func.namespace not in ("aten", "prims"):
            return _call_custom(func, args, kwargs, on_gpu)
        if _is_view(func):
            result = func(*args, **kwargs)
            return _marked(result, on_gpu, uncomputed) if _name(func) == "lift_fresh" else result
        if _name(func) in _ALLOCATING:
            return _marked(
                _cleared(func(*args, **kwargs)) if on_gpu else func(*args, **kwargs), on_gpu, False
            )
        if uncomputed and STATE.has_values:
            STATE.skipped_launch = True
        if not (on_gpu or uncomputed):
            return func(*args, **kwargs)
        result, computed = _compute(func, args, kwargs, inputs, uncomputed)
        return _marked(result, on_gpu and not func._schema.is_mutable, uncomputed or not computed)


_MODE = _Mode()  # type: ignore[no-untyped-call]


class _Moving(threading.local):
    #: While `_to` copies a tensor to the GPU or from it: the type of the device that it goes to.
    to: str | None = None


_moving = _Moving()


def _compute(
    func: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    inputs: list[Tensor],
    uncomputed: bool,
) -> tuple[Any, bool]:
    """The result, and whether it holds real values."""
    __tracebackhide__ = True
    if STATE.may_skip_values and _is_large(args, inputs):
        with contextlib.suppress(Exception):  # Its shape depends on values, or it is invalid.
            if (result := _shapes_only(func, args, kwargs, integers=uncomputed)) is not None:
                STATE.skipped_values = True
                return result, False
    try:
        return func(*args, **kwargs), True
    except RuntimeError as error:
        if not isinstance(error, NotImplementedError) and "not implemented for" not in str(error):
            raise
    result = _shapes_only(func, args, kwargs, integers=True)
    STATE.note_unseen("torch's operations that run only on a GPU")
    return result, False


def _is_large(args: Sequence[Any], inputs: Sequence[Tensor]) -> bool:
    sizes = (each for each in args if isinstance(each, list) and all(type(n) is int for n in each))
    return any(each.numel() >= LARGE for each in inputs) or any(
        torch.Size(size).numel() >= LARGE for size in sizes
    )


def _shapes_only(
    func: Any, args: Sequence[Any], kwargs: Mapping[str, Any], *, integers: bool
) -> Any:
    """None for a result of indices or masks, unless `integers`: those decide what runs next."""
    originals: dict[int, Tensor] = {}

    def to_meta(tensor: Tensor) -> Tensor:
        meta = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=_META)
        originals[id(meta)] = tensor
        return meta

    def from_meta(meta: Tensor) -> Tensor:
        if id(meta) in originals:  # The operation works in place.
            return originals[id(meta)]
        return _cleared(
            torch.empty_strided(meta.shape, meta.stride(), dtype=meta.dtype, device=_CPU)
        )

    meta_args, meta_kwargs = _mapped(to_meta, (args, dict(kwargs)))
    if any(each.name == "device" for each in func._schema.arguments):
        meta_kwargs["device"] = _META
    if "generator" in meta_kwargs:
        meta_kwargs["generator"] = None
    result = func(*meta_args, **meta_kwargs)
    if integers or all(_holds_data(each.dtype) for each in _tensors(result)):
        return _mapped(from_meta, result)
    return None


def _holds_data(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype in (torch.int8, torch.uint8)


def _call_custom(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any], on_gpu: bool) -> Any:
    """Run a library's operator as a GPU would have it run, and stay in the mode meanwhile."""
    __tracebackhide__ = True
    key = DispatchKey.CUDA if on_gpu else DispatchKey.CPU
    if not _C._dispatch_has_computed_kernel_for_dispatch_key(func.name(), key.name):
        return func(*args, **kwargs)
    _C._push_on_torch_dispatch_stack(_MODE)
    try:
        with _C._SetExcludeDispatchKeyGuard(DispatchKey.Python, False):
            return func.redispatch(_C.DispatchKeySet(key), *args, **kwargs)
    finally:
        _C._pop_torch_dispatch_stack(None)


def _to(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Like the real one, it copies exactly when the tensor moves between the GPU and the CPU."""
    __tracebackhide__ = True
    convert: Callable[..., Tensor] = _real_to
    copy = kwargs.pop("copy", False)
    if args and isinstance(args[0], Tensor):
        args = (CUDA if is_on_gpu(args[0]) else _real_device(args[0]), args[0].dtype, *args[1:])
    if type(args[0] if args else None) is int:
        args = (CUDA, *args[1:])
    device, dtype, _, layout = _C._nn._parse_to(*args[:3], **kwargs)
    options = {"dtype": dtype, "memory_format": layout or torch.preserve_format, "copy": copy}
    if device is None or device.type not in ("cpu", "cuda"):
        return convert(self, device=device, **options)
    to_gpu = device.type == "cuda"
    # torch's own code sees the real device, and passes it on where it means "stay".
    if to_gpu == is_on_gpu(self) or (
        not to_gpu and is_called_by_torch() and not _is_module_method()
    ):
        return convert(self, **options)
    _moving.to = device.type
    try:
        return convert(self, device=_CPU, **options | {"copy": True})
    finally:
        _moving.to = None


def _from_data(create: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`torch.tensor` and its like set the device in C++, where a dispatch mode cannot step in."""

    @functools.wraps(create)
    def created(*args: Any, device: Any = None, **kwargs: Any) -> Tensor:
        __tracebackhide__ = True
        if device is None and not isinstance(args[0] if args else None, Tensor):
            device = torch.get_default_device()
        if device is None or not (type(device) is int or torch.device(device).type == "cuda"):
            return create(*args, device=device, **kwargs)
        requires_grad = kwargs.pop("requires_grad", False)
        result = _to(create(*args, device=_CPU, **kwargs | _unpinned(kwargs)), CUDA)
        return result.requires_grad_() if requires_grad else result

    return created


def _taking_a_number(create: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A CPU build of torch refuses a device that is given by its number."""

    @functools.wraps(create)
    def created(*args: Any, **kwargs: Any) -> Tensor:
        __tracebackhide__ = True
        device = kwargs.get("device")
        if device is None and not create.__name__.endswith("_like"):
            device = torch.utils._device.CURRENT_DEVICE
        return create(*args, **kwargs | {"device": CUDA if type(device) is int else device})

    return created


def _unpinned(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return {"pin_memory": False} if "pin_memory" in kwargs else {}


def _is_module_method() -> bool:
    return sys._getframe(2).f_globals.get("__name__") == "torch.nn.modules.module"


def _answering(on_gpu: object, elsewhere: Callable[[Tensor], object]) -> Callable[[Tensor], object]:
    return lambda self: on_gpu if not is_called_by_torch() and is_on_gpu(self) else elsewhere(self)


def _marks(tensor: Tensor) -> dict[str, Any]:
    try:
        return vars(_C.TensorBase.untyped_storage(tensor))
    except (RuntimeError, NotImplementedError):  # A sparse tensor, or a wrapper.
        return {}


def _marked(result: Any, on_gpu: bool, uncomputed: bool) -> Any:
    for tensor in _tensors(result) if on_gpu or uncomputed else ():
        if on_gpu and _real_device(tensor) == _CPU:
            _marks(tensor)[_ON_GPU] = True
        if uncomputed:
            _marks(tensor)[_UNCOMPUTED] = True
    return result


def _cleared(tensor: Tensor) -> Tensor:
    """An index or a count that no kernel has written must still be in bounds."""
    storage = tensor.untyped_storage()
    if 0 < storage.nbytes() < (LARGE * 8 if tensor.is_floating_point() else _ZEROED_BYTES):
        ctypes.memset(storage.data_ptr(), 0, storage.nbytes())
    return tensor


def _tensors(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _tensors(each)


def _mapped(function: Callable[[Tensor], Tensor], value: Any) -> Any:
    return tree_map_only(Tensor, function, value)


def _name(func: Any) -> str:
    return str(func.overloadpacket.__name__)


@functools.cache
def _is_view(func: Any) -> bool:
    return func.is_view or torch.Tag.inplace_view in func.tags or _name(func) in _VIEWING
