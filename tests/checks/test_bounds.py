"""An honest low-precision computation always passes, and a planted error does not."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kernelgate.testing import around, assert_close, bounds, inputs

ROWS = 16
dtypes = st.sampled_from([torch.float32, torch.float16, torch.bfloat16])
draws = st.sampled_from([inputs.normal, inputs.negative, inputs.small_integers, inputs.peaked])
seeds = st.integers(0, 2**31)


def in_turn(terms):
    total = torch.zeros_like(terms[:, 0])
    for column in terms.T:
        total += column
    return total


def as_tree(terms):
    half = terms.shape[1] // 2
    return as_tree(terms[:, :half]) + as_tree(terms[:, half:]) if half else terms[:, 0]


@given(
    seeds,
    draws,
    dtypes,
    st.integers(1, 300),
    st.sampled_from([1e-6, 1e-3, 1, 30]),
    st.sampled_from([in_turn, as_tree]),
    st.booleans(),
)
def test_an_honest_sum_passes(seed, draw, dtype, length, scale, add, narrow):
    torch.manual_seed(seed)
    terms = (scale * draw(ROWS, length)).to(dtype)
    accumulate = dtype if narrow else torch.float32
    want = bounds.rounded(bounds.summed(terms, 1, accumulate), dtype)
    assert_close(add(terms.to(accumulate)).to(dtype), want)


@given(seeds, draws, dtypes, st.integers(1, 300))
def test_an_honest_chain_of_products_passes(seed, draw, dtype, depth):
    torch.manual_seed(seed)
    a, b, c = draw(ROWS, depth, dtype=dtype), draw(depth, 8, dtype=dtype), draw(8, 8, dtype=dtype)
    middle = (a.float() @ b.float()).to(dtype)
    want = bounds.matmul(bounds.rounded(bounds.matmul(a, b), dtype), c)
    assert_close(middle.float() @ c.float(), want)


@given(seeds, draws, st.integers(1, 100), st.sampled_from([1e-42, 1, 30]), st.booleans())
def test_honest_complex_steps_pass_and_their_conjugates_fail(seed, draw, depth, scale, real):
    torch.manual_seed(seed)
    a, b = (torch.complex(draw(ROWS, depth), draw(ROWS, depth)) for _ in range(2))
    a, b = scale * a, b.real if real else b
    for got, want in [
        (a * b, bounds.scaled(a, b)),
        (a + b, bounds.shifted(a, b)),
        (in_turn(a), bounds.summed(a, 1)),
        (a @ b.T.to(a.dtype), bounds.matmul(a, b.T)),
        (b.to(a.dtype) @ a.T, bounds.matmul(b, a.T)),
        (
            torch.complex(a.real.half().float(), a.imag.half().float()),
            bounds.rounded(a, torch.half),
        ),
    ]:
        assert_close(got, want)
        if scale >= 1:
            with pytest.raises(AssertionError):
                assert_close(got.conj(), want)


@given(seeds, dtypes, st.integers(2, 40), st.data())
def test_one_term_left_out_of_one_row_fails(seed, dtype, length, data):
    torch.manual_seed(seed)
    terms = inputs.small_integers(ROWS, length, dtype=dtype)
    want = bounds.rounded(bounds.summed(terms, 1), dtype)
    terms[data.draw(st.integers(0, ROWS - 1)), data.draw(st.integers(0, length - 1))] = 0
    with pytest.raises(AssertionError, match=f"1 of {ROWS} wrong"):
        assert_close(terms.float().sum(1).to(dtype), want)


@given(seeds, st.integers(64, 300))
def test_accumulating_in_fp16_fails(seed, length):
    torch.manual_seed(seed)
    terms = inputs.negative(64, length, dtype=torch.float16)
    with pytest.raises(AssertionError):
        assert_close(in_turn(terms), bounds.rounded(bounds.summed(terms, 1), torch.float16))


@given(seeds, st.sampled_from([1024, 2048]))
def test_a_bias_inside_every_elements_bound_fails(seed, depth):
    torch.manual_seed(seed)
    want = bounds.matmul(inputs.normal(ROWS, depth), inputs.normal(depth, ROWS))
    with pytest.raises(AssertionError, match="overall error"):
        assert_close(want.value + want.bound / 8, want)


def test_inputs_have_the_traits_that_they_promise():
    assert around(64) == (1, 63, 64, 65)
    assert around(1) == (1, 2)
    assert inputs.negative(1000, dtype=torch.bfloat16).max() <= -1
    assert set(inputs.small_integers(1000).tolist()) == {-4, -3, -2, -1, 1, 2, 3, 4}
    assert inputs.spikes(2, spike=5, background=-1).tolist() == [[5, -1], [-1, 5]]
