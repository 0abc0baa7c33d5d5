"""A probe is one small kernel with an exact answer. A pack is several that share nvcc."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from typing import Any

import pytest
from torch import Tensor

Arguments = Mapping[str, Tensor | int]

PASSES: dict[str, dict[str, bool]] = {
    "default": {},
    "unspecialised": {"tl.disable_warp_specialized": True},
    "no_reuse": {"tl.disable_shared_memory_reuse": True},
    "merged": {
        "tl.disable_warp_specialized": True,
        "tl.enable_aggressive_shared_memory_merge": True,
    },
}
#: A pack builds and runs on one worker, so a larger one would outlast the rest of the run.
PACK_SIZE = 16


@dataclass(frozen=True)
class Program:
    kernel: Any
    #: Takes, by name, the kernel's arguments that are read, widened to 64 bits. Gives, by name,
    #: those that are written. One that it both takes and gives is updated in place.
    reference: Callable[..., Mapping[str, Tensor]]
    #: Draws the arguments that should not be small integers.
    inputs: Callable[[], Arguments] = dict
    #: Names the first axis of the outputs, where one kernel holds several checks.
    parts: Sequence[str] = ()
    #: Outputs whose order along the last axis is free.
    any_order: Sequence[str] = ()
    #: 0.0 and -0.0 differ, as in a conversion. A sum may give either, by the order of its terms.
    signed_zero: bool = False


@dataclass(frozen=True)
class Probe:
    """Nothing is traced until `program` is called, so that collecting cases stays quick."""

    builder: Callable[..., Program]
    parameters: tuple[tuple[str, Hashable], ...] = ()
    passes: str = "default"

    def program(self) -> Program:
        return self.builder(**dict(self.parameters))

    def mutated(self, mutant: str | None) -> "Probe":
        return replace(self, parameters=(*self.parameters, ("mutant", mutant))) if mutant else self

    def __str__(self) -> str:
        named = [*self.parameters, *[("passes", self.passes)] * (self.passes != "default")]
        return "-".join([self.builder.__name__, *(f"{k}={_word(v)}" for k, v in named)])


@dataclass(frozen=True)
class Pack:
    probes: tuple[Probe, ...]

    def __str__(self) -> str:
        return str(self.probes[0])

    def after(self, probe: Probe) -> tuple[Probe, ...]:
        """The probes whose cases run later. A mutant is in no pack."""
        return self.probes[self.probes.index(probe) + 1 :] if probe in self.probes else ()


def probe(builder: Callable[..., Program], passes: str = "default", **named: Hashable) -> Probe:
    return Probe(builder, tuple(named.items()), passes)


def sweep(
    builder: Callable[..., Program], names: str, rows: Iterable[Any], **fixed: Any
) -> list[Probe]:
    """A probe for each row. Of a single name, a row is the value itself."""
    keys = names.replace(",", " ").split()
    values = (row if len(keys) > 1 else (row,) for row in rows)
    return [probe(builder, **dict(zip(keys, row, strict=True)), **fixed) for row in values]


def packs(probes: Iterable[Probe], size: int = PACK_SIZE) -> list[Pack]:
    """As few as hold the probes, of equal sizes."""
    members = tuple(probes)
    count = -(-len(members) // size)
    return [Pack(members[start::count]) for start in range(count)]


def packed(
    probes: Iterable[Probe], size: int = PACK_SIZE, *, alone: Sequence[str] = ()
) -> pytest.MarkDecorator:
    """Parametrise `probe` and `pack`. The id is the probe's, so repacking renames no case.

    `alone` matches the ids to keep out of every pack, such as one that crashes the compiler.
    """
    probes = list(probes)
    apart = [each for each in probes if any(fnmatch(str(each), pattern) for pattern in alone)]
    together = [each for each in probes if each not in apart]
    return pytest.mark.parametrize(
        ("probe", "pack"),
        [
            pytest.param(each, pack, id=str(each))
            for pack in packs(together, size) + packs(apart, 1)
            for each in pack.probes
        ],
    )


def unrolled(macro: Callable[..., Any], items: Iterable[Any], *args: Any) -> None:
    """`macro(number, item, *args)` for each item. Up to 0.1.13 a kernel cannot loop over a list."""
    for number, item in enumerate(items):
        macro(number, item, *args)


def _word(value: Hashable) -> str:
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)
