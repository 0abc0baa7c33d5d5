"""Each seed's program gives the interpreter's exact answer."""

import pytest

from kernelgate.fixtures.refusals import allowing
from kernelgate.fuzz.interpret import answers
from kernelgate.suites.generated.building import placed
from kernelgate.suites.generated.checking import LANGUAGE, PACK, SEEDS, build, program_of
from kernelgate.testing import assert_exact, deadline, same_kernel

PACKS = [range(first, first + PACK) for first in range(0, SEEDS, PACK)]


@deadline("launch", 8)
@same_kernel("pack")
@pytest.mark.parametrize(
    ("seed", "pack"), [pytest.param(n, pack, id=f"seed={n}") for pack in PACKS for n in pack]
)
def test_program(gpu, seed, pack):
    program = program_of(seed)
    with allowing(LANGUAGE.emitter.refusals):
        launch = build(gpu, seed, pack)
        tensors = placed(gpu, program)
        gpu.launch(launch, *tensors.values())
    for name, want in answers(program).items():
        assert_exact(tensors[name].cpu(), want, name)
