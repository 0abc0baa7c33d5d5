"""Each main module imports, and its public names go into the record for the gate to compare."""

from kernelgate.suites.language.surface.toolchains import PRESENT
from kernelgate.testing import cases, keep_surface


@cases("module", [module for parts in PRESENT.values() for module in parts.modules])
def test_module_offers_signatures(module):
    assert any(keep_surface(module).values())
