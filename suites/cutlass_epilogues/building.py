"""Builds this folder's sources against the env's headers, and calls their entry points."""

import ctypes
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pytest
import torch
from packaging.version import Version

from kernelgate.machine.toolkit import current
from kernelgate.testing import Library, build_library, for_arch
from kernelgate.toolchains import cutlass

FOLDER = Path(__file__).parent
ARCH = "sm_90a"
#: The kernels use Hopper's own instructions, whatever GPU is here.
ON_HOPPER: pytest.MarkDecorator = for_arch(ARCH)

TYPES = {
    torch.float8_e4m3fn: "cutlass::float_e4m3_t",
    torch.float8_e5m2: "cutlass::float_e5m2_t",
    torch.float16: "cutlass::half_t",
    torch.bfloat16: "cutlass::bfloat16_t",
    torch.float32: "float",
}


class Refused(Exception):
    """CUTLASS's `can_implement` says no, and nothing was launched."""


def build(source: str, defines: Mapping[str, object], *, bridged: bool = True) -> Library:
    bridge = cutlass.bridge(cutlass.headers_version(), Version(current().release))
    return build_library(
        FOLDER / source,
        beside=sorted(FOLDER.glob("*.cuh")),
        include=[cutlass.headers()],
        defines={**defines, **(bridge if bridged else {})},
        arch=ARCH,
    )


def entry_point(library: Library, name: str) -> Callable[..., None]:
    """Turns the answers of interface.cuh into exceptions."""
    function = library.function(name, ctypes.c_char_p)

    def call(*args: Any) -> None:
        if (why_not := function(*args)) == b"refused":
            raise Refused("the kernel cannot implement these sizes")
        if why_not:
            raise RuntimeError(why_not.decode())

    return call


def refuses(kernel: Callable[..., None], *args: Any) -> bool:
    try:
        kernel(*args)
    except Refused:
        return True
    return False
