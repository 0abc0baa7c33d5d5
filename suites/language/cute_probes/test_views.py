"""Views of tensors and vectors reach the right element, and give it its type."""

from kernelgate.suites.language.cute_probes.indexing import FORMULAS, check_formulas
from kernelgate.suites.language.cute_probes.vectors import EXPRESSIONS, check_expression
from kernelgate.suites.language.cute_probes.views import VIEWS, check_view
from kernelgate.testing import cases, same_kernel


@cases("name", EXPRESSIONS)
def test_vector_expression(gpu, name):
    check_expression(gpu, name)


@cases("name", VIEWS)
def test_element_stays_unsigned(gpu, name):
    check_view(gpu, name)


@cases("size", [1, 7, 8])
def test_layouts_of_static_size(gpu, size):
    names = tuple(name for name in FORMULAS if name != "far_pointer")
    check_formulas(gpu, names, size, static=True)


@cases("size", [1, 7])
def test_static_offset_beyond_32_bits(gpu, size):
    """At size 1 the stride itself still fits in 32 bits."""
    check_formulas(gpu, ("far_pointer",), size, static=True)


@same_kernel()
@cases("size", [1, 2, 7, 64, 641])
def test_layouts_of_dynamic_size(gpu, size):
    check_formulas(gpu, tuple(FORMULAS), size, static=False)
