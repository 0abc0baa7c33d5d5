"""The parts of the TileLang probes that need no toolchain: inputs, answers, packs and messages."""

import pytest
import torch

from kernelgate.suites.language.tilelang_probes import codes, folds
from kernelgate.suites.language.tilelang_probes.comparing import (
    assert_parts_exact,
    require_exact_fit,
    widened,
)
from kernelgate.suites.language.tilelang_probes.probe import packed, packs, probe, sweep

TORCH_FORMATS = ["float8_e4m3fn", "float8_e5m2", "float16", "bfloat16"]


def kernel(**parameters):
    return parameters


@pytest.mark.parametrize("dtype", TORCH_FORMATS)
def test_magnitudes_are_the_finite_codes(dtype):
    values = codes.every_code(dtype).double()
    assert torch.equal(codes.magnitudes(dtype), values[values.isfinite()].abs().unique())


def test_fp4_has_the_values_of_its_specification():
    assert codes.magnitudes("float4_e2m1fn").tolist() == [0, 0.5, 1, 1.5, 2, 3, 4, 6]


@pytest.mark.parametrize("dtype", TORCH_FORMATS)
def test_rounding_agrees_with_torch_at_every_boundary(dtype):
    x = codes.boundaries(dtype, "float32")
    assert torch.equal(codes.nearest(x.double(), dtype), x.to(getattr(torch, dtype)).double())


def test_boundaries_show_a_second_rounding():
    x = codes.boundaries("float8_e4m3fn", "float32").double()
    twice = codes.nearest(codes.nearest(x, "float16"), "float8_e4m3fn")
    assert not torch.equal(twice, codes.nearest(x, "float8_e4m3fn"))


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64"])
@pytest.mark.parametrize("op", folds.operators("int32"))
def test_no_position_can_be_left_out_of_a_fold(op, dtype):
    torch.manual_seed(0)
    x = folds.lone_values(op, 3, 40, dtype)
    whole = folds.fold(op, x, 2)
    assert torch.equal(whole.to(getattr(torch, dtype)).long(), whole)
    for position in range(40):
        without = folds.fold(op, x[..., torch.arange(40) != position], 2)
        assert (without != whole).any(0).all()


def test_an_id_names_every_parameter_and_the_passes():
    assert str(probe(kernel, "merged", tile=(4, 8), op="max")) == (
        "kernel-tile=4x8-op=max-passes=merged"
    )


def test_a_mutant_is_one_more_argument_of_the_same_builder():
    twin = probe(kernel, size=3)
    assert twin.mutated(None) == twin
    assert twin.mutated("short").program() == {"size": 3, "mutant": "short"}


def test_packs_hold_each_probe_once():
    probes = sweep(kernel, "size", range(7)) + sweep(kernel, "size", range(2), passes="merged")
    made = packs(probes, 3)
    assert [len(pack.probes) for pack in made] == [3, 3, 3]
    assert sorted(str(each) for pack in made for each in pack.probes) == sorted(map(str, probes))


def test_a_probe_builds_ahead_only_those_after_it():
    (pack,) = packs(probes := sweep(kernel, "size", range(3)))
    assert [pack.after(each) for each in probes] == [tuple(probes[1:]), (probes[2],), ()]
    assert pack.after(probes[0].mutated("short")) == ()


def test_building_a_probe_alone_keeps_its_id():
    probes = sweep(kernel, "size", range(3))
    variants = packed(probes, alone=["*=1"]).args[1]
    sizes = {variant.id: len(variant.values[1].probes) for variant in variants}
    assert sizes == {"kernel-size=0": 2, "kernel-size=1": 1, "kernel-size=2": 2}


def test_a_failure_names_every_wrong_part_and_no_other():
    want = torch.zeros(3, 4)
    got = want.clone()
    assert_parts_exact(got, want, "y", ["sum", "max", "min"])
    got[0, 1] = got[2, 3] = 5
    with pytest.raises(AssertionError, match=r"^wrong in sum, min: sum\[1\]: got 5, want 0"):
        assert_parts_exact(got, want, "y", ["sum", "max", "min"])


@pytest.mark.parametrize("dtype", codes.FORMATS)
def test_a_conversion_that_drops_the_sign_of_zero_is_wrong(dtype):
    x = codes.boundaries(dtype, "float32").double()
    want = codes.nearest(x, dtype)[None]
    assert x[x == 0].signbit().any()
    assert_parts_exact(want + 0.0, want, "y", ["x1"])
    with pytest.raises(AssertionError, match="got 0, want -0"):
        assert_parts_exact(want + 0.0, want, "y", ["x1"], signed_zero=True)


def test_an_answer_that_cannot_be_held_is_not_a_wrong_result():
    require_exact_fit("y", torch.tensor([256.0, torch.nan]), (2,), torch.bfloat16)
    with pytest.raises(ValueError, match="not exact"):
        require_exact_fit("y", torch.tensor([257.0]), (1,), torch.bfloat16)
    with pytest.raises(ValueError, match="shape"):
        require_exact_fit("y", torch.zeros(2), (3,), torch.float32)


def test_a_reference_cannot_change_the_kernels_input():
    x = torch.ones(2, dtype=torch.float64)
    widened(x).zero_()
    assert x.tolist() == [1, 1]
