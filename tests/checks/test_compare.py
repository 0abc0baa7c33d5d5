import re
from contextlib import nullcontext

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import inf, nan, tensor

from kernelgate.case import evidence
from kernelgate.testing import Reference, assert_close, assert_exact, bounds


def within(value, bound, spread=None):
    value = torch.as_tensor(value, dtype=torch.float64)
    return Reference(value, torch.full_like(value, bound), torch.full_like(value, spread or bound))


def test_a_difference_names_its_element():
    with pytest.raises(AssertionError, match=r"visits\[1, 0\]: got 8, want 1 \(1 of 4 wrong\)"):
        assert_exact(tensor([[1, 1], [8, 1]]), torch.ones(2, 2), "visits")


def test_large_integers_are_not_rounded():
    with pytest.raises(AssertionError, match="1 of 1 wrong"):
        assert_exact(tensor(2**60 + 1), tensor(2**60))


def test_shapes_do_not_broadcast():
    with pytest.raises(AssertionError, match="got shape"):
        assert_exact(torch.ones(1), torch.ones(3))


@pytest.mark.parametrize("got", [0.0, nan, inf, -inf])
@pytest.mark.parametrize("want", [0.0, nan, inf, -inf])
def test_nan_and_infinity_must_match(got, want):
    if str(got) == str(want):
        assert_close(tensor([got]), within([want], 1e30))
    else:
        with pytest.raises(AssertionError, match="1 of 1 wrong"):
            assert_close(tensor([got]), within([want], 1e30))


def test_the_share_of_the_bound_is_noted():
    with evidence.collecting() as attached:
        assert_close(tensor([0.0, 0.25]), within([0, 0], 1))
        assert_close(tensor([0.0, 0.125]), within([0, 0], 1))
    assert attached == {"bound_used": 0.25}


def test_a_bias_inside_each_bound_fails():
    with pytest.raises(AssertionError, match="overall error"):
        assert_close(torch.full((100,), 0.5), within([0] * 100, 1, spread=0.1))


@pytest.mark.parametrize("bound", [nan, inf, -1])
def test_a_bound_that_would_admit_anything_is_refused(bound):
    with pytest.raises(ValueError, match="must be finite"):
        assert_close(tensor([5.0]), within([0], bound))


def test_a_difference_names_its_tile():
    got = torch.zeros(2, 8, 8)
    got[1, 5, 3] = 1
    with pytest.raises(AssertionError, match=r"\[1, 5, 3\] in tile \[1, 0\]: got 1.*; bound 0.5"):
        assert_close(got, within(torch.zeros(2, 8, 8), 0.5), tile=(4, 4))


@pytest.mark.parametrize(
    ("got", "want", "message"),
    [
        (tensor(0.25 + 1j), tensor(0.75 - 9j), "got 0.25+1j, want 0.75-9j"),
        (tensor(1 + 1j), tensor(1.0), "got 1+1j, want 1"),
        (tensor(1), tensor(1 + 1j), "got 1, want 1+1j"),
        (tensor(1 + 1j).conj(), tensor(1 + 1j), "got 1-1j, want 1+1j"),
        (tensor(complex(nan, 1)), tensor(complex(nan, 2)), "got nan+1j, want nan+2j"),
        (tensor(2**53 + 1), tensor(2.0**53), "got 9007199254740993, want 9007199254740992.0"),
        (tensor(2.0**63), tensor(2**63 - 1), "want 9223372036854775807"),
        (tensor(2**64 - 1, dtype=torch.uint64), tensor(-1), "got 1.844674407e+19, want -1"),
        (tensor(2**64 - 1, dtype=torch.uint64), tensor(2.0**64), "got 18446744073709551615"),
        (tensor(True), tensor(2), "got 1, want 2"),
        (tensor(255, dtype=torch.uint8).view(torch.bool), tensor(True), "got 255, want 1"),
        (tensor(1.0).to(torch.float8_e4m3fn), tensor(1.03125), "got 1, want 1.03125"),
    ],
)
@pytest.mark.parametrize("any_order", [False, True])
def test_no_conversion_hides_a_difference(got, want, message, any_order):
    got, want = got.expand(2), want.expand(2)
    with pytest.raises(AssertionError, match=re.escape(message)):
        assert_exact(got, want, any_order=any_order)
    assert_exact(got, got, any_order=any_order, signed_zero=True)
    assert_exact(got, want, any_order=any_order, unspecified=tensor(True))


@given(st.integers(-(2**63), 2**64 - 1), st.integers(-2, 2))
def test_integers_and_floats_compare_as_in_python(number, step):
    got = tensor(number, dtype=torch.int64 if number < 2**62 else torch.uint64)
    for other in (float(number), max(-(2**63), min(number + step, 2**63 - 1))):
        want = tensor(other, dtype=torch.float64 if isinstance(other, float) else torch.int64)
        with nullcontext() if number == other else pytest.raises(AssertionError):
            assert_exact(got, want)


def test_any_order_keeps_the_parts_of_a_number_together():
    assert_exact(tensor([1 + 2j, 1 + 1j, 0j]), tensor([0j, 1 + 1j, 1 + 2j]), any_order=True)
    assert_exact(tensor([2**60 + 1, 2**60]), tensor([2**60, 2**60 + 1]), any_order=True)
    with pytest.raises(AssertionError, match="2 of 2 wrong"):
        assert_exact(tensor([1 + 2j, 3 + 4j]), tensor([1 + 4j, 3 + 2j]), any_order=True)


@pytest.mark.parametrize(
    "dtype", [torch.float8_e4m3fn, torch.float8_e5m2, torch.bfloat16, torch.complex64]
)
def test_the_sign_of_zero_counts_only_when_asked(dtype):
    got, want = tensor([0.0, -0.0, nan]).to(dtype), tensor([-0.0, 0.0, -nan])
    assert_exact(got, want)
    assert_exact(got, want, any_order=True, signed_zero=True)
    with pytest.raises(AssertionError, match=r"\[0\]: got 0.*, want -0 \(2 of 3 wrong"):
        assert_exact(got, want, signed_zero=True)


def test_the_error_of_a_complex_number_is_its_distance():
    want = bounds.shifted(tensor([0.75 - 9j]), tensor(0.0))
    assert_close(tensor([0.75 - 9j]), want)
    for got in (0.75 + 1j, 0.75, complex(0.75, nan)):
        with pytest.raises(AssertionError, match="1 of 1 wrong"):
            assert_close(tensor([got]), want)
    assert_close(tensor([3 + 4j]), within([0], 5))
    with pytest.raises(AssertionError, match=r"got 3\+4j, want 0"):
        assert_close(tensor([3 + 4j]), within([0], 4.9))


def test_a_large_integer_is_not_rounded_into_its_bound():
    with pytest.raises(AssertionError, match="1 of 1 wrong"):
        assert_close(tensor([2**60 + 1]), bounds.exact(tensor([2**60])))
    with pytest.raises(ValueError, match="float64 cannot hold"):
        bounds.exact(tensor([2**60 + 1]))
