"""Both forward kernels give the right output and log-sum-exp, and read no padding."""

from kernelgate.fixtures.sparse_inputs import PADDINGS, SCORES, Selection, with_unselected_nan
from kernelgate.suites.sparse_mla.forms import Pipelined, Plain
from kernelgate.suites.sparse_mla.launching import check_forward
from kernelgate.testing import around, cases, mutants, same_kernel

pytestmark = same_kernel("form")

PLAIN, PIPELINED = Plain(16, 1), Pipelined(128, 1)
# A group has 8 to 128 heads: part of a block's tile, all of it, or two tiles.
FORMS = [
    PLAIN,
    Plain(64, 2),
    Plain(128, 1),
    Plain(128, 2, guards=True),
    Pipelined(16, 2),
    Pipelined(64, 1, guards=True),
    PIPELINED,
    Pipelined(128, 2),
]

SELECTIONS = [
    # A step takes 64 slots. From the third on, a buffer is used again.
    *(Selection(3, 300, topk, holes="none") for topk in (*around(64), 128, 129, 321)),
    *(Selection(2, 2100, 2048, scores=scores) for scores in SCORES[:2]),
    *(Selection(5, 200, 192, scores=scores, batch=2) for scores in SCORES[2:]),
    *(Selection(4, 90, 128, q_start=40, padding=padding) for padding in PADDINGS[:-1]),
    *(Selection(4, 70, 256, holes=holes) for holes in ("first", "last", "alternate", "everywhere")),
    Selection(1, 1, 64),
    Selection(3, 50, 2048, duplicates=True),
    # Every key is in the past, so only the end of the tensor makes `keys` padding.
    Selection(3, 33, 64, q_start=1000, padding="keys"),
    Selection(9, 9, 64, q_start=0, padding="future"),
    # The first three queries see no key yet.
    Selection(13, 8, 64, q_start=0, kv_stride=4, padding="future"),
    Selection(7, 80, 128, batch=3, q_start=197, kv_stride=3, scores="peaked"),
]


def check(gpu, form, selection, mutant=None):
    given = selection.draw(form.heads, form.groups)
    check_forward(gpu, form, with_unselected_nan(given), mutant)


@cases("selection", SELECTIONS)
@cases("form", FORMS)
def test_forward(gpu, form, selection):
    check(gpu, form, selection)


@mutants(load_through_padding="fault")
@cases("form", [PLAIN, PIPELINED])
def test_padding_is_not_loaded(gpu, form, mutant):
    check(gpu, form, Selection(4, 90, 128, padding="keys"), mutant)


@mutants(unmasked_minus_one="wrong")
@cases("form", [PLAIN])
def test_minus_one_has_no_weight(gpu, form, mutant):
    check(gpu, form, Selection(4, 90, 128, padding="minus_one"), mutant)


@mutants(causal_off_by_one="wrong")
@cases("form", [PLAIN])
def test_future_has_no_weight(gpu, form, mutant):
    check(gpu, form, Selection(4, 90, 128, padding="future"), mutant)


@mutants(tail_channels_ignored="wrong")
@cases("form", [PLAIN, PIPELINED])
def test_tail_channels_count(gpu, form, mutant):
    check(gpu, form, Selection(4, 200, 128), mutant)


@mutants(q_ignored="wrong", lse_unwritten="wrong", lse_in_base_e="wrong")
@cases("form", [PLAIN])
def test_results_follow_the_query(gpu, form, mutant):
    check(gpu, form, Selection(4, 200, 128), mutant)


@mutants(missing_barrier="wrong")
@cases("form", [PIPELINED])
def test_keys_are_used_after_they_land(gpu, form, mutant):
    """The mutant also has a planted delay before its gather, which makes the race certain."""
    check(gpu, form, Selection(4, 300, 256), mutant)
