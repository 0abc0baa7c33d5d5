"""No padding enters a result, and no valid element is left out of one."""

import pytest

from kernelgate.suites.reduce_tails.checking import (
    build,
    check_on_the_gpu,
    check_rounding,
    check_spikes,
    check_tails,
)
from kernelgate.suites.reduce_tails.grid import FORMS, MAX, NARROW_SUM, SOFTMAX, SUM, Shape
from kernelgate.testing import cases, mutants, same_kernel, timed

pytestmark = [same_kernel("batch"), pytest.mark.usefixtures("batch")]

RUN_TIME = [form for form in FORMS if not form.static]
#: The forms of a batch go to one worker, and share a run of nvcc.
BATCHES = 5


def batched(names, rows):
    """`cases` whose first value is a form, with its batch as a further value but not in the id."""
    parameters, variants = cases(names, rows).args
    return pytest.mark.parametrize(
        (*parameters, "batch"),
        [pytest.param(*v.values, FORMS.index(v.values[0]) % BATCHES, id=v.id) for v in variants],
    )


@batched("form, shape", [(form, shape) for form in FORMS for shape in form.shapes])
def test_tails(gpu, form, shape):
    build(gpu, form, FORMS[FORMS.index(form) + BATCHES :: BATCHES])
    check_tails(gpu, form, shape)


@batched("form", RUN_TIME)
def test_every_position_counts(gpu, form):
    check_spikes(gpu, form)


@batched("form", [form for form in RUN_TIME if form.op == "sum"])
def test_sum_is_within_rounding(gpu, form):
    check_rounding(gpu, form)


@timed("reduction")
@batched("form", [MAX, NARROW_SUM, SOFTMAX])
def test_production_size(gpu, form):
    check_on_the_gpu(gpu, form, Shape(16385, 2049))


@mutants(unmasked="wrong")
@batched("form", [MAX, SUM])
def test_padding_is_masked(gpu, form, mutant):
    check_tails(gpu, form, Shape(33, 63), mutant)


@mutants(tail_one_short="wrong", tail_one_long="wrong", skip_last_block="wrong")
@batched("form", [MAX])
def test_tail_ends_at_the_last_element(gpu, form, mutant):
    check_spikes(gpu, form, mutant)


@mutants(
    read_past_end="fault",
    write_past_end="fault",
    unwritten_output="wrong",
    read_unwritten_shared="wrong",
)
@batched("form", [SUM])
def test_memory_is_used_as_declared(gpu, form, mutant):
    """With 36 rows both tensors are a multiple of 16 bytes, so they end right at the guard."""
    check_tails(gpu, form, Shape(36, 63), mutant)


@mutants(accumulate_in_fp16="wrong")
@batched("form", [NARROW_SUM])
def test_sum_accumulates_in_fp32(gpu, form, mutant):
    check_rounding(gpu, form, mutant)


@mutants(missing_rescale="wrong")
@batched("form", [SOFTMAX])
def test_running_sum_follows_the_max(gpu, form, mutant):
    check_tails(gpu, form, Shape(33, 199), mutant)
