"""Draws and builds the programs of the fixed seeds."""

import functools
from unittest import mock

from kernelgate.case import hooks
from kernelgate.fuzz.program import Program
from kernelgate.suites.generated.building import Launch, build_alone
from kernelgate.suites.generated.languages import LANGUAGES
from kernelgate.testing import Gpu, Target, own_kernels, pinned_toolchain, unsupported

SEEDS = 96

LANGUAGE = LANGUAGES.get(pinned_toolchain() or "")
#: The seeds that are compiled together.
PACK = LANGUAGE.emitter.dialect.pack if LANGUAGE else 1


@functools.lru_cache(32)
def program_of(seed: int) -> Program:
    """The fixed seeds steer round every version's issues, so all envs run the same programs."""
    if not LANGUAGE:
        unsupported(f"programs are generated for envs of {', '.join(LANGUAGES)}")
    return LANGUAGE.program(seed, list(LANGUAGE.triggers))


def build(gpu: Gpu, seed: int, pack: range) -> Launch:
    assert LANGUAGE
    if not gpu.target.capability:
        unsupported(f"this suite builds for NVIDIA GPUs, and not for {gpu.target.arch}")
    if len(pack) == 1:
        return gpu.build(build_alone, LANGUAGE.emitter, program_of(seed), gpu.target)
    from kernelgate.suites.generated.tilelang_packs import build_numbered

    gpu.build(_fill_cache, pack, gpu.target)
    launch: Launch = gpu.build(build_numbered, seed, program_of(seed), gpu.target).launch
    own_kernels(f"main_{seed}_kernel")
    return launch


def _fill_cache(pack: range, target: Target) -> None:
    """Each case then takes its kernel from TileLang's cache, so that it records no other's."""
    from kernelgate.suites.generated.tilelang_packs import build_pack

    with mock.patch.object(hooks, "compiled"):
        build_pack({seed: program_of(seed) for seed in pack}, target)
