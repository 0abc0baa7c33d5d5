"""Compiles generated programs, by importing the very source that their scripts have."""

import importlib.util
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from torch import Tensor

from kernelgate.fuzz.emit import Emitter
from kernelgate.fuzz.interpret import initial
from kernelgate.fuzz.program import Program
from kernelgate.testing import Gpu, Target

Launch = Callable[..., object]


def imported(source: str) -> ModuleType:
    """From a file, since every one of the languages reads the source of its kernels."""
    with tempfile.NamedTemporaryFile("w", prefix="program_", suffix=".py") as file:
        file.write(source)
        file.flush()
        spec = importlib.util.spec_from_file_location(Path(file.name).stem, file.name)
        assert spec is not None
        assert spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        finally:
            del sys.modules[spec.name]
    return module


def build_alone(emitter: type[Emitter], program: Program, target: Target) -> Launch:
    launch: Launch = imported(emitter(program).source(target.arch)).launch
    return launch


def placed(gpu: Gpu, program: Program) -> dict[str, Tensor]:
    """The program's buffers in guarded memory, by name, in the order of the launch."""
    outputs = program.outputs
    return {
        each.name: (gpu.inout if each.name in outputs else gpu.input)(initial(each))
        for each in program.buffers
    }
