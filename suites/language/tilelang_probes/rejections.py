"""Finds the members of a pack that compile together, in as few builds as it can."""

import json
import os
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_DIAGNOSTIC = re.compile(r"^(?=\S.*\(\d+\): (?:error|warning))", re.M)
#: Where an error is, or where the template that has it was instantiated.
_PLACE = re.compile(r"\.cu\((\d+)\): error|at line (\d+) of .+\.cu$", re.M)
_KERNEL = re.compile(r"__global__ .*\bmain_kernel(?:_(\d+))?\(")


def build_accepted(
    count: int,
    build: Callable[[list[int]], T],
    fits: Callable[[int], bool],
    note: Path,
    *,
    screen: bool = False,
) -> T | None:
    """`build` of the members, by their numbers, that the compiler accepts. None if under two.

    `fits` lowers one member. It is asked only if an error names no kernel, or first with `screen`.
    A case that fails ends its process, so the file `note` keeps the answer for the next process.
    """
    if note.exists():
        members: list[int] = json.loads(note.read_text())
    else:
        members = [each for each in range(count) if not screen or fits(each)]
    built, screened = None, screen
    while built is None and len(members) > 1:
        try:
            built = build(members)
        except Exception as error:
            named = blamed(str(error))
            rest = [each for at, each in enumerate(members) if at not in named]
            if rest == members and not screened:
                rest, screened = list(filter(fits, members)), True
            if rest == members:
                warnings.warn(f"a pack builds one by one, after: {error}"[:300], stacklevel=1)
                rest = []
            members = rest
    _write(note, members)
    return built


def blamed(error: str) -> set[int]:
    """The kernels in which nvcc found an error. TileLang's message starts with the source."""
    source, _, output = error.partition("\nCompilation error:\n")
    lines = source.split("\n")
    errors = (each for each in _DIAGNOSTIC.split(output) if re.match(r".*\): error", each))
    places = {int(at or used) for each in errors for at, used in _PLACE.findall(each)}
    before = (_KERNEL.findall("\n".join(lines[:place])) for place in places)
    return {int(kernels[-1] or 0) for kernels in before if kernels}


def _write(note: Path, members: Sequence[int]) -> None:
    """In one step, since another worker may be reading it."""
    note.parent.mkdir(parents=True, exist_ok=True)
    draft = note.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(members))
    draft.replace(note)
