"""What to look at under each toolchain."""

from dataclasses import dataclass
from importlib.util import find_spec

from kernelgate.testing import pinned_toolchain


@dataclass(frozen=True)
class Parts:
    #: Those that its users import. The first is the package itself.
    modules: tuple[str, ...]
    #: Patterns for the distributions that make it up.
    distributions: tuple[str, ...]
    #: Entries of matrix/pins, each with the distributions that it brings.
    companions: dict[str, tuple[str, ...]]


_PARTS = {
    "cutlass-dsl": Parts(
        modules=(
            "cutlass",
            "cutlass.cute",
            "cutlass.cute.arch",
            "cutlass.cute.nvgpu",
            "cutlass.cute.nvgpu.cpasync",
            "cutlass.cute.nvgpu.tcgen05",
            "cutlass.cute.nvgpu.warp",
            "cutlass.cute.nvgpu.warpgroup",
            "cutlass.cute.runtime",
            "cutlass.pipeline",
            "cutlass.utils",
        ),
        distributions=("nvidia-cutlass-dsl*",),
        companions={"flash-attn-4": ("flash-attn-4", "quack-kernels")},
    ),
    "tilelang": Parts(
        modules=("tilelang", "tilelang.autotuner", "tilelang.language", "tilelang.layout"),
        distributions=("tilelang", "apache-tvm-ffi"),
        companions={},
    ),
    "triton": Parts(
        modules=(
            "triton",
            "triton.compiler",
            "triton.language",
            "triton.language.extra.libdevice",
            "triton.runtime",
            "triton.testing",
            "triton.tools.tensor_descriptor",
        ),
        distributions=("triton",),
        companions={},
    ),
}

#: In an env, the pinned one alone: the machine's others may show through, and are not under test.
PRESENT = {
    name: parts
    for name, parts in _PARTS.items()
    if pinned_toolchain() == name or (not pinned_toolchain() and find_spec(parts.modules[0]))
}
