"""NVIDIA's CUTLASS, the C++ headers. These names are for suites that build against them."""

from kernelgate.toolchains.cutlass.install import (
    bridge,
    broadcast_stages,
    broadcasts_take_compute_type,
    headers,
    headers_version,
)

__all__ = [
    "bridge",
    "broadcast_stages",
    "broadcasts_take_compute_type",
    "headers",
    "headers_version",
]
