"""Real cubins, and a stand-in for a toolchain that hands them out."""

import gzip
from pathlib import Path

SAMPLES = Path(__file__).parent.parent / "samples"

#: Shaped like the parts of Triton that its adapter watches. A kernel is told by its `shared`.
STAND_IN = {
    "triton/compiler/compiler": """
        from collections import namedtuple
        from pathlib import Path
        from types import SimpleNamespace as Space
        from triton.backends.nvidia.driver import CudaLauncher

        class CompiledKernel:
            def __init__(self, shared, file="one.cubin"):
                self.metadata = namedtuple("Fields", "shared target")(shared, Space(backend="cuda"))
                self.src = Space(signature={})
                self.asm = {"cubin": Path(file).read_bytes()}

            def _init_handles(self):
                self._run = CudaLauncher()

            def __getitem__(self, grid):
                self._init_handles()
                return self._run
        """,
    "triton/backends/nvidia/driver": """
        class CudaLauncher:
            def __call__(self, work=lambda: "launched"):
                return work()
        """,
}


def cubin(name):
    return gzip.decompress((SAMPLES / f"{name}.cubin.gz").read_bytes())
