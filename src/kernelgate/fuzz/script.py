"""Writes a program as a script that needs only torch and the toolchain."""

import math
import re
from collections.abc import Iterator, Sequence

from kernelgate.fuzz.emit import Emitter
from kernelgate.fuzz.interpret import PRIME, answers
from kernelgate.fuzz.program import Buffer, Program
from kernelgate.fuzz.results import Mismatch

_FILLED = f"""def filled(shape, strides, dtype, pool, salt):
    values = [pool[(n + salt) ** 3 % {PRIME} % len(pool)] for n in range(torch.Size(shape).numel())]
    tensor = torch.empty_strided(shape, strides, dtype=dtype, device="cuda")
    return tensor.copy_(torch.tensor(values, dtype=dtype).view(shape))
"""
#: An output of more elements is compared by its hash, unless it is known where it is wrong.
_MOST_LISTED = 64
#: A longer script loses its blank lines, and then has one line for its tensors and each check.
_SHORT_LINES = 40
_SHORTENINGS = ((r"\n+", "\n"), (r"(?<=\d\))\n(?=\w+ = filled)|\n(?=assert )", "; "))


def script(
    emitter: Emitter, arch: str, mismatches: Sequence[Mismatch] = (), *, launches: bool = True
) -> str:
    """A script that `launches` asserts the right values: at `mismatches`, or else everywhere."""
    buffers, lines = emitter.program.buffers, ["import torch", emitter.source(arch)]
    if launches:
        names = ", ".join(each.name for each in buffers)
        lines += [_FILLED, *(f"{each.name} = {_filled(each)}" for each in buffers)]
        lines += [f"launch({names})", *_checks(emitter.program, mismatches)]
    text = "\n".join(lines).rstrip() + "\n"
    for pattern, shorter in _SHORTENINGS:
        if text.count("\n") > _SHORT_LINES:
            text = re.sub(pattern, shorter, text)
    return text


def _checks(program: Program, mismatches: Sequence[Mismatch]) -> Iterator[str]:
    wanted = answers(program)
    for name in [mismatches[0][0]] if mismatches else wanted:
        got, values = f"{name}.flatten().tolist()", wanted[name].flatten().tolist()
        if places := [place for output, place, *_ in mismatches if output == name]:
            got, want = f"[{got}[n] for n in {places}]", repr([values[n] for n in places])
        elif math.prod(wanted[name].shape) > _MOST_LISTED:
            got, want = f"hash(tuple({got}))", repr(hash(tuple(values)))
        else:
            want = repr(values)
        yield f"got, want = {got}, {want}"
        yield 'assert got == want, f"got {got}, want {want}"'


def _filled(buffer: Buffer) -> str:
    run = range(int(buffer.pool[0]), int(buffer.pool[0]) + len(buffer.pool))
    pool = run if len(run) > 3 and tuple(run) == buffer.pool else list(buffer.pool)
    return f"filled({buffer.shape}, {buffer.strides}, torch.{buffer.dtype}, {pool}, {buffer.salt})"
