"""Runs a program on the GPU, one thread for each of its inputs, and holds it against Python."""

import itertools
from types import ModuleType
from typing import Any

import cutlass.cute as cute
import torch
from cutlass import Constexpr

from kernelgate.fixtures.refusals import allowing
from kernelgate.suites.language.cute_probes.interpreter import interpreted
from kernelgate.suites.language.cute_probes.launching import Kernel, array, compile_kernel, thread
from kernelgate.suites.language.cute_probes.refusals import NO_SUCH_PROGRAM
from kernelgate.testing import Gpu, assert_exact

#: Trip counts of 0 and 1, and on both sides of every unroll factor.
BOUNDS = (-4, -1, 0, 1, 2, 3, 5, 9)
STEPS = (-3, -2, -1, 1, 2, 3)
INPUTS = list(itertools.product(BOUNDS, BOUNDS, STEPS))
CELLS = 8


def check_program(gpu: Gpu, module: ModuleType, name: str, mutant: str | None = None) -> None:
    constants = {"mutant": mutant} if mutant else {}
    with allowing(NO_SUCH_PROGRAM):
        kernel = gpu.build(_build, getattr(module, name), **constants)
    want = [[0] * CELLS for _ in INPUTS]
    for arguments, cells in zip(INPUTS, want, strict=True):
        interpreted(module)[name](*arguments, cells)
    out = gpu.inout(torch.zeros(len(INPUTS), CELLS, dtype=torch.int32))
    gpu.launch(kernel, gpu.input(torch.tensor(INPUTS, dtype=torch.int32)), out)
    wrapped = torch.tensor([[int(cell) % 2**32 for cell in cells] for cells in want]).int()
    shape = len(BOUNDS), len(BOUNDS), len(STEPS), CELLS
    assert_exact(out.view(shape), wrapped.view(shape), "out")


def _build(program: Any, **constants: Any) -> Kernel:
    return compile_kernel(_run, "int32", "int32", threads=len(INPUTS), program=program, **constants)


@cute.jit
def _run(inputs: cute.Pointer, out: cute.Pointer, program: Constexpr, **constants: str) -> None:
    mine = array(inputs, len(INPUTS), 3)[thread(), None]
    program(mine[0], mine[1], mine[2], array(out, len(INPUTS), CELLS)[thread(), None], **constants)
