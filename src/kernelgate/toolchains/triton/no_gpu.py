"""Gives Triton a driver for a simulated GPU. The real one builds C modules that link to CUDA's."""

import sys
from pathlib import Path
from typing import Any

from kernelgate.machine.gpu_models import GpuModel
from kernelgate.toolchains.cubin.reader import read_kernels
from kernelgate.toolchains.patching import Patch, apply, replacing

_DRIVER = "triton.backends.nvidia.driver"
#: torch's own launcher of Triton's kernels, before and after it was renamed.
_STATIC = (
    "torch._inductor.runtime.static_cuda_launcher:StaticallyLaunchedCudaKernel.load_kernel",
    "torch._inductor.runtime.static_triton_launcher:StaticallyLaunchedTritonKernel.load_kernel",
)
#: A multiprocessor has this many registers, and gives them to a warp in units of 8 a thread.
_REGISTERS, _UNIT = 65536, 8


def patches(model: GpuModel) -> list[Patch]:
    def set_up_utilities(self: Any) -> None:
        self.load_binary = _load
        self.unload_module = lambda module: None  # From 3.8 on, when a kernel is freed.
        self.get_device_properties = lambda device: {
            "max_shared_mem": model.shared_memory,
            "max_num_regs": _REGISTERS,
            "multiprocessor_count": model.multiprocessors,
            "warpSize": 32,
        }
        self.cuOccupancyMaxActiveClusters = lambda function, shared, *cluster: (
            model.multiprocessors // cluster[0]
        )

    def load_static(self: Any, device: int) -> None:
        if self.shared > model.shared_memory:
            error = sys.modules["torch"].cuda.OutOfMemoryError
            raise error(f"out of resource: {self.name} needs {self.shared} bytes of shared memory")
        _, self.function, self.n_regs, self.n_spills, _ = _load(
            self.name, Path(self.cubin_path).read_bytes()
        )

    # Not returned, since a process may have no torch, or one without this launcher.
    apply([Patch("torch's launcher", replacing(load_static), _STATIC)])
    return [
        Patch("the driver", replacing(lambda: True), (f"{_DRIVER}:CudaDriver.is_active",)),
        Patch("device queries", replacing(set_up_utilities), (f"{_DRIVER}:CudaUtils.__init__",)),
        Patch("launchers", replacing(lambda *_: None), (f"{_DRIVER}:CudaLauncher.__init__",)),
    ]


def _load(name: str, cubin: bytes, *args: object) -> tuple[object, int, int, int, int]:
    """A module, a function, the registers, the words of local memory, and the most threads."""
    facts = next(each for each in read_kernels(cubin) if each.name == name)
    registers = facts.registers or 1
    warps = _REGISTERS // (32 * _UNIT * -(-registers // _UNIT))
    return 0, 0, registers, facts.local // 4, min(32 * warps, 1024)
