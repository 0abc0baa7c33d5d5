"""Compiles a probe as a user would, but in one run of nvcc with the rest of its pack."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import tilelang
import torch
from tilelang.env import env

from kernelgate.fixtures.tilelang_targets import compile_kernel, compile_whole, shortcuts
from kernelgate.suites.language.tilelang_probes.probe import PASSES, Pack, Probe
from kernelgate.testing import Gpu, Target

Kernel = Callable[..., Any]


@dataclass(frozen=True)
class Parameter:
    name: str
    dtype: torch.dtype
    #: None for a scalar.
    shape: tuple[int, ...] | None


def parameters(function: Any) -> list[Parameter]:
    found = []
    for variable in function.params:
        buffer = function.buffer_map.get(variable)
        named = variable if buffer is None else buffer
        shape = None if buffer is None else tuple(map(int, buffer.shape))
        found.append(Parameter(str(named.name), getattr(torch, str(named.dtype)), shape))
    return found


def build(gpu: Gpu, probe: Probe, pack: Pack | None = None) -> Kernel:
    target = gpu.target
    if _note(probe, target).exists():  # It is in the cache, or has an error to show.
        return gpu.build(_compiled, probe, target, compile_whole)
    later = [
        each for each in (pack.after(probe) if pack else ()) if not _note(each, target).exists()
    ]
    with shortcuts(target, [partial(_build_ahead, each, target) for each in later]):
        return gpu.build(_compiled, probe, target)


def _compiled(probe: Probe, target: Target, compile: Callable[..., Any] = compile_kernel) -> Kernel:
    options = dict(PASSES[probe.passes])
    kernel: Kernel = compile(probe.program().kernel, target, pass_configs=options)
    return kernel


def _build_ahead(probe: Probe, target: Target) -> None:
    try:
        _compiled(probe, target)
    finally:
        (note := _note(probe, target)).parent.mkdir(parents=True, exist_ok=True)
        note.touch()


def _note(probe: Probe, target: Target) -> Path:
    """Exists once a pack has tried the probe. Each rejected probe would try the rest again."""
    named = (tilelang.__version__, target.arch, probe.builder.__module__, str(probe))
    return Path(env.TILELANG_CACHE_DIR, "packed", hashlib.sha256(repr(named).encode()).hexdigest())
