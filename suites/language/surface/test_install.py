"""The toolchain is as its wheels have it, and has around it what they ask for."""

from kernelgate.suites.language.surface.toolchains import PRESENT
from kernelgate.testing import cases, changed_files, companion, unmet_requirements

NEEDY = {
    name: distributions
    for toolchain, parts in PRESENT.items()
    for name, distributions in {toolchain: parts.distributions, **parts.companions}.items()
}


def assert_none(problems):
    if problems:
        raise AssertionError("\n".join(problems))


@cases("toolchain", PRESENT)
def test_files_are_those_of_the_wheels(toolchain):
    assert_none(changed_files(*PRESENT[toolchain].distributions))


@cases("name", NEEDY)
def test_requirements_are_met(name):
    if name not in PRESENT:
        companion(name)
    assert_none(unmet_requirements(*NEEDY[name]))
