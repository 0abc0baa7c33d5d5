"""Finds the machine code of a function that the CuTe DSL has compiled."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelgate.case import compiled_kernels
from kernelgate.case.hooks import Unreadable
from kernelgate.records.model import KernelFacts
from kernelgate.toolchains.cubin.digest import with_launch
from kernelgate.toolchains.cubin.reader import read_kernels
from kernelgate.toolchains.cubin.symbols import MAX_NAME
from kernelgate.toolchains.cutlass_dsl import host_code

# The third field of a `cudaLaunchConfig_t` is set to the bytes of dynamic shared memory.
_SETS_SIZE = re.compile(
    r"\[0, 2\] : [^\n]*struct<\(array<3 x i32>, array<3 x i32>, i64[^\n]*\s+llvm\.store (%\w+),"
)


def read(function: Any) -> Iterator[KernelFacts]:
    operation = function.ir_module.operation
    operation.write_bytecode(bytecode := io.BytesIO())
    found = read_kernels(bytecode.getvalue())
    if function.kernel_info and not found:
        raise Unreadable("its module holds no plain cubin")
    host = operation.get_asm(assume_verified=True) if found else ""
    launch = host_code.digest(host, {code.name: code.digest or "" for code in found})
    compiled_kernels.remember(filter(None, map(_short_digest, found)))
    for code in sorted(found, key=_number):
        size = _dynamic_shared(host, code.name)
        yield with_launch(replace(code, name=_name(code.name), dynamic_shared=size), launch)


def read_exported(path: Path) -> Iterable[KernelFacts]:
    """A file's host code is machine code, so only the compile that wrote it knows the launch."""
    data = path.read_bytes()
    return compiled_kernels.facts_of_file(data) or [
        replace(code, name=_name(code.name), digest=_short_digest(code))
        for code in sorted(read_kernels(data), key=_number)
    ]


def _short_digest(code: KernelFacts) -> str | None:
    """Stands for a kernel whose launch is not known, so that it never counts as identical."""
    return code.digest and code.digest[:8]


def _number(code: KernelFacts) -> str:
    """A symbol ends in the kernel's place among those of its function."""
    return code.name.rpartition("_")[2].zfill(8)


def _name(symbol: str) -> str:
    """The class of a method, or the function, without the arguments that follow it."""
    name = re.sub(r"^kernel_(cutlass_)?|_\d+$", "", symbol)
    name = re.split(r"_(?:tensor|ptr|Ptr|Tiled|Copy|Mma|[if]\d+(?![^_]))", name)[0].rstrip("_")
    owner = re.match(r".*?([A-Z]\w*?)_object_at", name)
    return (owner[1] if owner else name or symbol)[:MAX_NAME]


def _dynamic_shared(host: str, symbol: str) -> int | None:
    """None unless it is a constant."""
    launch = host.rfind(f"@kernels_{symbol} :", 0, host.rfind("llvm.call @_cudaLaunchKernelEx"))
    before = host[host.rfind("llvm.func ", 0, launch) : launch]
    if not (values := _SETS_SIZE.findall(before)):
        return None
    size = re.search(rf"{values[-1]} = llvm\.mlir\.constant\((\d+) :", before)
    return int(size[1]) if size else None
