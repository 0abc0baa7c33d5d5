import pytest
import torch
from torch import inf, nan, tensor

from kernelgate.checks import usage
from kernelgate.testing import Reference, assert_close, assert_exact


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
    usage.take()
    assert_close(tensor([0.0, 0.25]), within([0, 0], 1))
    assert usage.take() == 0.25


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
