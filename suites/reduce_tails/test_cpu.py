"""The same kernels on TileLang's CPU target, which gives numbers on a machine with no GPU."""

from kernelgate.fixtures.refusals import allowing
from kernelgate.suites.reduce_tails.checking import check_rounding, check_spikes, check_tails
from kernelgate.suites.reduce_tails.grid import FORMS, MAX, NARROW_SUM, SOFTMAX, SUM, Shape
from kernelgate.suites.reduce_tails.refusals import NO_CPU
from kernelgate.testing import cases, for_arch, mutants, same_kernel

pytestmark = [for_arch("cpu"), same_kernel("form")]

# The C generator loses local bfloat16 buffers, and cannot fill a float16 one with infinity.
ON_CPU = [
    form
    for form in FORMS
    if form.dtype == "float32" or (form.dtype == "float16" and form.op not in ("max", "min"))
]


# Every fourth shape still has each size of row and of column.
@cases("form, shape", [(form, shape) for form in ON_CPU for shape in form.shapes[::4]])
def test_tails(gpu, form, shape):
    with allowing(NO_CPU):
        check_tails(gpu, form, shape)


@mutants(unmasked="wrong", tail_one_short="wrong", tail_one_long="wrong", skip_last_block="wrong")
@cases("form", [MAX])
def test_tail_ends_at_the_last_element(gpu, form, mutant):
    with allowing(NO_CPU):
        check_spikes(gpu, form, mutant)


@mutants(unmasked="wrong", unwritten_output="wrong")
@cases("form", [SUM])
def test_sum_takes_and_gives_what_is_valid(gpu, form, mutant):
    with allowing(NO_CPU):
        check_tails(gpu, form, Shape(33, 63), mutant)


@mutants(accumulate_in_fp16="wrong")
@cases("form", [NARROW_SUM])
def test_sum_accumulates_in_fp32(gpu, form, mutant):
    with allowing(NO_CPU):
        check_rounding(gpu, form, mutant)


@mutants(missing_rescale="wrong")
@cases("form", [SOFTMAX])
def test_running_sum_follows_the_max(gpu, form, mutant):
    with allowing(NO_CPU):
        check_tails(gpu, form, Shape(33, 199), mutant)
