"""Compiles a pack as one TileLang function that launches whichever probe it is asked for.

Most of a build is nvcc reading headers, so a dozen kernels cost little more than two. Each keeps
its own launch, threads and shared memory, and a fault in one cannot reach the case of another.
"""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import tilelang
import torch
from packaging.version import Version
from tilelang import tvm

from kernelgate.fixtures.tilelang_targets import compile_kernel, lower
from kernelgate.suites.language.tilelang_probes.probe import PASSES, Pack, Probe
from kernelgate.testing import Gpu, Target, own_kernels

# 0.1.10 renamed the module.
tir = getattr(tvm, "tirx", None) or tvm.tir
#: Before 0.1.9, InjectTmaBarrier crashes on a function of several kernels if one uses TMA.
_PACKS_TMA = Version(tilelang.__version__) >= Version("0.1.9")

Kernel = Callable[..., Any]


@dataclass(frozen=True)
class Parameter:
    name: str
    dtype: torch.dtype
    #: None for a scalar.
    shape: tuple[int, ...] | None

    def stand_in(self) -> torch.Tensor | int:
        return 0 if self.shape is None else torch.empty(self.shape, dtype=self.dtype, device="cuda")


def parameters(function: Any) -> list[Parameter]:
    found = []
    for variable in function.params:
        buffer = function.buffer_map.get(variable)
        named = variable if buffer is None else buffer
        shape = None if buffer is None else tuple(map(int, buffer.shape))
        found.append(Parameter(str(named.name), getattr(torch, str(named.dtype)), shape))
    return found


def build(gpu: Gpu, probe: Probe, pack: Pack | None = None) -> Kernel:
    """A probe that its pack could not take is built alone, so any error is its own."""
    if pack and len(pack.probes) > 1:
        kernels = gpu.build(_build_pack, pack, gpu.target)
        if probe in kernels:
            number = list(kernels).index(probe)
            own_kernels(f"main_kernel_{number}" if number else "main_kernel")
            return kernels[probe]
        own_kernels()
    return gpu.build(_build_alone, probe, gpu.target)


def merged(functions: Sequence[Any]) -> Any:
    """Takes the arguments of all the functions, and last the number of the one to launch."""
    chosen = tir.Var("chosen", "int32")
    for number, function in enumerate(functions):
        _make_names_unique(function, number)
    branches = [
        tir.IfThenElse(chosen == number, function.body.block.body, None)
        for number, function in enumerate(functions)
    ]
    root = functions[0].body
    body = tir.SeqStmt(branches) if len(branches) > 1 else branches[0]
    return tir.PrimFunc(
        [*(variable for function in functions for variable in function.params), chosen],
        type(root)([], True, type(root.block)([], [], [], "root", body)),
        buffer_map={k: v for function in functions for k, v in function.buffer_map.items()},
        attrs=functions[0].attrs,
    )


def _make_names_unique(function: Any, number: int) -> None:
    """The launcher binds the shapes of arguments by name, and CUDA declares dynamic shared memory
    `extern`, so that one name cannot have two types in a file."""
    named = {*function.params, *function.buffer_map.values()}

    def visit(node: Any) -> None:
        buffers = getattr(node, "alloc_buffers", ())
        named.update(buffer for buffer in buffers if "shared" in buffer.scope())

    tir.stmt_functor.post_order_visit(function.body, visit)
    for each in named:
        tvm.script.ir_builder.IRBuilder.name(f"{each.name}_p{number}", each)


def _build_alone(probe: Probe, target: Target) -> Kernel:
    options = dict(PASSES[probe.passes])
    kernel: Kernel = compile_kernel(probe.program().kernel, target, pass_configs=options)
    return kernel


def _build_pack(pack: Pack, target: Target) -> dict[Probe, Kernel]:
    """Errors are dropped here only because `build` raises them again, each in its own case."""
    options = dict(PASSES[pack.probes[0].passes])
    traced, lowered = {}, {}
    for probe in pack.probes:
        with suppress(Exception):
            if _PACKS_TMA or "tma_" not in lower(probe.program().kernel, target.arch, options):
                traced[probe] = probe.program().kernel
    with suppress(Exception):
        return _build_together(traced, target, options)
    for probe in traced:
        with suppress(Exception):
            lower(probe.program().kernel, target.arch, options)
            lowered[probe] = probe.program().kernel
    if len(lowered) < len(traced):
        with suppress(Exception):
            return _build_together(lowered, target, options)
    if lowered:
        warnings.warn(f"the pack of {pack} failed, so its probes build one by one", stacklevel=1)
    return {}


def _build_together(
    functions: dict[Probe, Any], target: Target, options: dict[str, bool]
) -> dict[Probe, Kernel]:
    signatures = [parameters(function) for function in functions.values()]
    kernel = compile_kernel(merged(list(functions.values())), target, pass_configs=options)

    def launcher(chosen: int) -> Kernel:
        def launch(*own: Any) -> None:
            arguments: list[Any] = []
            for number, signature in enumerate(signatures):
                arguments += own if number == chosen else [each.stand_in() for each in signature]
            kernel(*arguments, chosen)

        return launch

    if target.runs:
        # Every call encodes the TMA descriptors of all probes, so one bad one would fail them all.
        launcher(-1)()

    return {probe: launcher(number) for number, probe in enumerate(functions)}
