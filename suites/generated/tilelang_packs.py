"""Compiles several TileLang programs with one run of nvcc, whose start is most of its time.

TileLang compiles each program by itself, as it would for a user. Where it calls nvcc, the next
program is compiled first. So the last call has all the sources, and each gets their common cubin.
"""

import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any
from unittest import mock

from tilelang.contrib import nvcc

from kernelgate.fixtures.tilelang_targets import load_stub, shortcuts
from kernelgate.fuzz.program import Program
from kernelgate.suites.generated.building import Launch, imported
from kernelgate.suites.generated.tilelang_source import TileLang
from kernelgate.testing import Target, phase

_DYNAMIC_SHARED = re.compile(r"extern __shared__ .* (\w+)\[\];")
#: How nvcc names a source or the use of a template in it, and how ptxas names a kernel.
_BLAMED = re.compile(r"main_(\d+)(?:\.cu\(\d+\): error|\.cu$|_kernel')", re.MULTILINE)


def build_numbered(number: int, program: Program, target: Target) -> ModuleType:
    """The program's module, in which the kernel is called `main_NUMBER_kernel`."""
    return imported(re.sub(r"\bmain\b", f"main_{number}", TileLang(program).source(target.arch)))


def build_pack(
    programs: Mapping[int, Program],
    target: Target,
    starting: Callable[[int | None], None] = lambda number: None,
    until: float = math.inf,
) -> dict[int, Launch | Exception]:
    """By number, each program's launch or its own error.

    `starting` is called with the number of each program in turn, and with None before nvcc. Past
    the `time.monotonic` of `until`, no further program is begun.
    """
    waiting, built = list(programs), dict[int, Launch | Exception]()
    begun: list[int] = []
    #: By nvcc's options and then by number, the sources that it has yet to compile.
    sources: dict[str, dict[int, str]] = {}
    cubins: dict[int, Any] = {}

    def build_waiting() -> None:
        while waiting and not (begun and time.monotonic() > until):
            begun.append(number := waiting.pop(0))
            starting(number)
            try:
                with phase("compile"):
                    module = build_numbered(number, programs[number], target)
                    load_stub(module.compiled, target)
                built[number] = module.launch
            except Exception as error:
                built[number] = error

    def compile_cuda(code: str, *args: Any, **kwargs: Any) -> Any:
        number, options = begun[-1], repr((args, kwargs))
        sources.setdefault(options, {})[number] = code
        build_waiting()
        starting(None)
        cubins.update(_together(sources.pop(options, {}), lambda c: real(c, *args, **kwargs)))
        starting(number)
        return cubins.get(number) or real(code, *args, **kwargs)

    with shortcuts(target):
        real = nvcc.compile_cuda
        with mock.patch.object(nvcc, "compile_cuda", compile_cuda):
            build_waiting()
    return built


def _together(sources: dict[int, str], compile: Callable[[str], Any]) -> dict[int, Any]:
    """The cubin of each source, but for those that nvcc blames, or all if it blames none."""
    if len(sources) < 2:
        return {}
    try:
        return dict.fromkeys(sources, compile("\n".join(_parts(sources))))
    except RuntimeError as error:
        blamed = set(map(int, _BLAMED.findall(str(error)))) & sources.keys()
        return _together({n: sources[n] for n in sources if blamed and n not in blamed}, compile)


def _parts(sources: Mapping[int, str]) -> Iterator[str]:
    """CUDA declares dynamic shared memory `extern`, so one name cannot have two types in a file."""
    for number, code in sources.items():
        for name in _DYNAMIC_SHARED.findall(code):
            code = re.sub(rf"\b{name}\b", f"{name}_{number}", code)
        yield f'#line 1 "main_{number}.cu"\n{code}'
