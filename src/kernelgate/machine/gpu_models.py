"""The GPUs that are simulated for unchanged tests, where the machine has none for the target."""

import os
from dataclasses import dataclass

#: Names the architecture to simulate, in the process of a case and in all that it starts.
SIMULATE = "KERNELGATE_SIMULATE"

_KIB, _MIB, _GIB = 2**10, 2**20, 2**30


@dataclass(frozen=True)
class GpuModel:
    product: str
    capability: tuple[int, int]
    multiprocessors: int
    #: The most bytes that one block can ask for.
    shared_memory: int
    threads_per_multiprocessor: int
    l2_cache: int
    memory: int

    @property
    def shared_memory_per_multiprocessor(self) -> int:
        """The driver keeps 1 KiB for each block."""
        return self.shared_memory + _KIB

    @property
    def name(self) -> str:
        """Autotuners key their results by this name, so it differs from the real GPU's."""
        return f"NVIDIA {self.product} (simulated)"


MODELS = {
    "sm_80": GpuModel("A100", (8, 0), 108, 163 * _KIB, 2048, 40 * _MIB, 80 * _GIB),
    "sm_86": GpuModel("A10", (8, 6), 72, 99 * _KIB, 1536, 6 * _MIB, 24 * _GIB),
    "sm_89": GpuModel("L40S", (8, 9), 142, 99 * _KIB, 1536, 96 * _MIB, 48 * _GIB),
    "sm_90a": GpuModel("H100", (9, 0), 132, 227 * _KIB, 2048, 50 * _MIB, 80 * _GIB),
    "sm_100a": GpuModel("B200", (10, 0), 148, 227 * _KIB, 2048, 126 * _MIB, 180 * _GIB),
    "sm_103a": GpuModel("B300", (10, 3), 148, 227 * _KIB, 2048, 126 * _MIB, 270 * _GIB),
    # Its count of multiprocessors and its L2 cache are estimates.
    "sm_107a": GpuModel("Rubin", (10, 7), 224, 327 * _KIB, 1024, 126 * _MIB, 288 * _GIB),
    "sm_120a": GpuModel("RTX 5090", (12, 0), 170, 99 * _KIB, 1536, 96 * _MIB, 32 * _GIB),
}


def simulated() -> GpuModel | None:
    """The GPU that this process simulates. For a family such as sm_100f, its first member."""
    return MODELS.get(os.environ.get(SIMULATE, "").replace("f", "a"))
