"""Builds a probe, launches it, and holds each output to its exact answer."""

import inspect
from collections.abc import Mapping

import torch
from torch import Tensor

from kernelgate.fixtures.refusals import allowing
from kernelgate.suites.language.tilelang_probes.building import build, parameters
from kernelgate.suites.language.tilelang_probes.comparing import (
    assert_parts_exact,
    require_exact_fit,
    widened,
)
from kernelgate.suites.language.tilelang_probes.probe import Arguments, Pack, Probe, Program
from kernelgate.suites.language.tilelang_probes.refusals import REFUSALS
from kernelgate.testing import Gpu
from kernelgate.testing import inputs as telling


def check(
    gpu: Gpu,
    probe: Probe,
    pack: Pack | None = None,
    *,
    mutant: str | None = None,
    inputs: Arguments | None = None,
) -> None:
    """`inputs` replaces some of the probe's own, by name."""
    __tracebackhide__ = True
    with allowing(REFUSALS):
        kernel = build(gpu, probe.mutated(mutant), pack)
    program = probe.program()
    given = draw(program) | dict(inputs or {})
    wanted = answers(program, given)
    arguments: dict[str, Tensor | int] = {}
    for each in parameters(program.kernel):
        name, value = each.name, given.get(each.name)
        if name in wanted and not inputs:
            require_exact_fit(name, wanted[name], each.shape, each.dtype)
        if value is None:
            free = name in program.any_order
            arguments[name] = gpu.output(*each.shape or (), dtype=each.dtype, any_order=free)
        elif isinstance(value, Tensor):
            place = gpu.inout if name in wanted else gpu.input
            arguments[name] = place(value.to(each.dtype).contiguous())
        else:
            arguments[name] = value
    gpu.launch(kernel, *arguments.values())
    for name, want in wanted.items():
        got = torch.as_tensor(arguments[name])
        rules = {"any_order": name in program.any_order, "signed_zero": program.signed_zero}
        assert_parts_exact(got, want, name, program.parts, **rules)


def draw(program: Program) -> dict[str, Tensor | int]:
    """Every argument that the reference reads, in the kernel's own type."""
    chosen, read = program.inputs(), inspect.signature(program.reference).parameters
    drawn: dict[str, Tensor | int] = {}
    for each in parameters(program.kernel):
        if each.name in chosen:
            value = chosen[each.name]
            drawn[each.name] = value.to(each.dtype) if isinstance(value, Tensor) else value
        elif each.name in read:
            values = telling.small_integers(*each.shape or ())
            drawn[each.name] = (values if each.dtype.is_signed else values.abs()).to(each.dtype)
    return drawn


def answers(program: Program, given: Arguments) -> Mapping[str, Tensor]:
    read = inspect.signature(program.reference).parameters
    return program.reference(**{name: widened(given[name]) for name in read})
