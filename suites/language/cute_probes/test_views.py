"""Views of tensors and vectors reach the right element, and give it its type."""

from kernelgate.suites.language.cute_probes.indexing import check_formulas
from kernelgate.suites.language.cute_probes.vectors import EXPRESSIONS, check_expression
from kernelgate.suites.language.cute_probes.views import VIEWS, check_views
from kernelgate.testing import cases, same_kernel


@cases("name", EXPRESSIONS)
def test_vector_expression(gpu, name):
    check_expression(gpu, name)


@cases("name", VIEWS)
def test_element_stays_unsigned(gpu, name):
    check_views(gpu, (name,))


@cases("size", [1, 7, 8])
def test_layouts_of_static_size(gpu, size):
    check_formulas(gpu, size, static=True)


@same_kernel()
@cases("size", [1, 2, 7, 64, 641])
def test_layouts_of_dynamic_size(gpu, size):
    check_formulas(gpu, size, static=False)
