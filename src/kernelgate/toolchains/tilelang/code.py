"""Finds the machine code of a TileLang kernel, whether it was compiled or came from the cache."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelgate.case.hooks import Unreadable
from kernelgate.records.model import KernelFacts
from kernelgate.toolchains.cubin.digest import with_launch
from kernelgate.toolchains.cubin.reader import read_kernels
from kernelgate.toolchains.cubin.symbols import cpp_name
from kernelgate.toolchains.tilelang import host_code


def read(kernel: Any) -> Iterator[KernelFacts]:
    backend = kernel.execution_backend
    # The cutedsl backend compiles at the first launch, through the CuTe DSL.
    if backend == "cutedsl" or kernel.target.kind.name != "cuda":
        return
    adapter = kernel.adapter
    if not (found := read_kernels(binary := _binary(adapter))):
        raise Unreadable(f"the {backend} backend left no plain cubin")
    if not (host := _host_source(adapter, backend)):
        raise Unreadable(f"the {backend} backend left no host code")
    digests = {code.name: code.digest or "" for code in found}
    launch = host_code.digest(host, binary, digests) if backend == "tvm_ffi" else host
    for code in found:
        size = _dynamic_shared(adapter, host, code.name) if backend == "tvm_ffi" else None
        yield with_launch(replace(code, name=cpp_name(code.name), dynamic_shared=size), launch)


def _host_source(adapter: Any, backend: str) -> str | None:
    # From the cache, the nvrtc backend's `get_host_source` gives the device's source.
    if backend == "nvrtc":
        return Path(adapter.lib_generator.pypath).read_text()
    source: str | None = adapter.get_host_source()
    return source


def _binary(adapter: Any) -> bytes:
    if (module := getattr(adapter, "rt_mod", None)) is not None:
        from tilelang import tvm

        # What a library exported from it would embed.
        return bytes(tvm.get_global_func("runtime.ModulePackImportsToTensor")(module).numpy())
    return Path(getattr(adapter, "lib_generator", adapter).libpath).read_bytes()


def _dynamic_shared(adapter: Any, host: str, name: str) -> int | None:
    """A kernel that declares any is launched with its size as the last argument."""
    source = adapter.get_device_source()
    definition = re.search(rf"\b{name}\([^;{{]*{{(.*?)^}}", source, re.S | re.M)
    if not definition:
        return None
    if "extern __shared__" not in definition[1]:
        return 0
    if not (call := re.search(rf"FunctionCall\({name}_packed, [^,]*, (\d+),", host)):
        return None
    last = host.rfind(f"[{int(call[1]) - 1}].v_int64) = ", 0, call.start())
    size = re.match(r"[^=]*= \(*int64_t\)(\d+)\)?;", host[last : call.start()])
    return int(size[1]) if size else None
