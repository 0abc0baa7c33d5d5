"""Compiles a pack as one TileLang function that launches whichever probe it is asked for.

Most of a build is nvcc reading headers, so a dozen kernels cost little more than two. Each keeps
its own launch, threads and shared memory, and a fault in one cannot reach the case of another.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import tilelang
import torch
from packaging.version import Version
from tilelang import tvm
from tilelang.env import env

from kernelgate.fixtures.tilelang_targets import compile_kernel, lower
from kernelgate.suites.language.tilelang_probes.probe import PASSES, Pack, Probe
from kernelgate.suites.language.tilelang_probes.rejections import build_accepted
from kernelgate.testing import Gpu, Target, own_kernels

# 0.1.10 renamed the module.
tir = getattr(tvm, "tirx", None) or tvm.tir
#: Before 0.1.9, InjectTmaBarrier crashes on a function of several kernels if one uses TMA.
_PACKS_TMA = Version(tilelang.__version__) >= Version("0.1.9")

K = TypeVar("K")
T = TypeVar("T")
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
    kernel: Kernel = compile_kernel(_traced(probe), target, pass_configs=options)
    return kernel


def build_packed(
    tracers: Mapping[K, Callable[[], Any]],
    together: Callable[[dict[K, Any]], dict[K, T]],
    target: Target,
    options: Mapping[str, bool],
) -> dict[K, T]:
    """`together` of the traced functions that compile as one.

    Errors are dropped here, so the caller must build each missing one alone, in its own case.
    """
    texts = {}
    for key, trace in tracers.items():
        with suppress(Exception):
            texts[key] = trace().script()
    keys = list(texts)

    def fits(number: int) -> bool:
        try:
            source = lower(tracers[keys[number]](), target.arch, options)
        except Exception:
            return False
        return _PACKS_TMA or "tma_" not in source

    def build(members: list[int]) -> dict[K, T]:
        # Traced anew, since `merged` renames their buffers.
        return together({keys[number]: tracers[keys[number]]() for number in members})

    pack = repr((tilelang.__version__, target, options, *texts.values()))
    note = Path(env.TILELANG_CACHE_DIR, "packs", hashlib.sha256(pack.encode()).hexdigest())
    return build_accepted(len(keys), build, fits, note, screen=not _PACKS_TMA) or {}


def _build_pack(pack: Pack, target: Target) -> dict[Probe, Kernel]:
    options = dict(PASSES[pack.probes[0].passes])
    tracers = {each: partial(_traced, each) for each in pack.probes}
    together = partial(_build_together, target=target, options=options)
    return build_packed(tracers, together, target, options)


def _traced(probe: Probe) -> Any:
    return probe.program().kernel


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
