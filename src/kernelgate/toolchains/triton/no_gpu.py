"""Gives Triton a driver for a simulated GPU. The real one builds C modules that link to CUDA's."""

from typing import Any

from kernelgate.machine.gpu_models import GpuModel
from kernelgate.toolchains.cubin.reader import read_kernels
from kernelgate.toolchains.patching import Patch, replacing

_DRIVER = "triton.backends.nvidia.driver"
#: A multiprocessor has this many registers, and gives them to a warp in units of 8 a thread.
_REGISTERS, _UNIT = 65536, 8


def patches(model: GpuModel) -> list[Patch]:
    def set_up_utilities(self: Any) -> None:
        self.load_binary = _load
        self.get_device_properties = lambda device: {
            "max_shared_mem": model.shared_memory,
            "max_num_regs": _REGISTERS,
            "multiprocessor_count": model.multiprocessors,
            "warpSize": 32,
        }
        self.cuOccupancyMaxActiveClusters = lambda function, shared, *cluster: (
            model.multiprocessors // cluster[0]
        )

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
