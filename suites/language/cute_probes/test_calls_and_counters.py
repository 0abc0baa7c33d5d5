"""What a helper changes, and what is computed from a loop's counter, are as in Python."""

from kernelgate.suites.language.cute_probes.control_flow import check_program
from kernelgate.suites.language.cute_probes.interpreter import programs_of
from kernelgate.suites.language.cute_probes.programs import calls, counters
from kernelgate.testing import cases, deadline

pytestmark = deadline("launch", 8)


@cases("program", programs_of(calls))
def test_calls(gpu, program):
    check_program(gpu, calls, program)


@cases("program", programs_of(counters))
def test_counters(gpu, program):
    check_program(gpu, counters, program)
