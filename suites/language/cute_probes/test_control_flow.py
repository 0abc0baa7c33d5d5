"""Traced control flow does what Python does."""

from kernelgate.suites.language.cute_probes.control_flow import check_program
from kernelgate.suites.language.cute_probes.interpreter import programs_of
from kernelgate.suites.language.cute_probes.programs import branches, effects, loops, objects
from kernelgate.testing import cases, deadline

pytestmark = deadline("launch", 8)


@cases("program", programs_of(loops))
def test_loops(gpu, program):
    check_program(gpu, loops, program)


@cases("program", programs_of(branches))
def test_branches(gpu, program):
    check_program(gpu, branches, program)


@cases("program", programs_of(objects))
def test_objects(gpu, program):
    check_program(gpu, objects, program)


@cases("program", programs_of(effects))
def test_effects(gpu, program):
    check_program(gpu, effects, program)
