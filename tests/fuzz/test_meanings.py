"""Folds, warps, chains and views mean what plain Python computes."""

import functools
import itertools
import operator

import pytest
import torch

from kernelgate.fuzz import chains, lanes, layouts
from kernelgate.fuzz.arithmetic import Undefined, apply
from kernelgate.fuzz.folds import reduced, scanned
from kernelgate.fuzz.program import TILE, Node, Program, const

TERMS = [2, -1, 3, -2, 1, 3, -1]
FOLDS = {
    **{"sum": operator.add, "prod": operator.mul, "xor": operator.xor, "max": max, "min": min},
    "last": lambda a, b: b if b > 0 else a,
}
TILE_OF_24 = Program(1, 4, 6, 32)


def chain(seed, *forms):
    steps = (Node("step", value=seed + n, form=form) for n, form in enumerate(forms))
    return Node("chain", args=(Node("var", "int32", value=TILE), *steps))


def view(seed, *forms):
    steps = (Node("step", value=seed + n, form=form) for n, form in enumerate(forms))
    return layouts.plan(Node("view", args=(const(0), const(0), *steps), value=seed))


@pytest.mark.parametrize("op", FOLDS)
def test_a_scan_folds_from_either_end(op):
    terms = torch.tensor(TERMS)
    assert scanned(op, "int32", terms, 0).tolist() == list(itertools.accumulate(TERMS, FOLDS[op]))
    backwards = list(itertools.accumulate(TERMS[::-1], FOLDS[op]))[::-1]
    assert scanned(op, "int32", terms, 0, reverse=True).tolist() == backwards
    assert reduced(op, "int32", terms, 0).item() == functools.reduce(FOLDS[op], TERMS)


def test_the_first_extreme_wins_a_tie():
    assert reduced("argmax", "int32", torch.tensor(TERMS), 0).item() == 2


def test_a_product_that_overflows_in_some_order_is_refused():
    with pytest.raises(Undefined):
        scanned("prod", "int8", torch.tensor([0, 100, 100]), 0)


@pytest.mark.parametrize(
    ("kind", "want"),
    [
        ("up", [0, 0, 1, 2, 4, 4, 5, 6]),
        ("down", [1, 2, 3, 3, 5, 6, 7, 7]),
        ("bfly", [1, 0, 3, 2, 5, 4, 7, 6]),
        ("index", [1] * 4 + [5] * 4),
        ("sum", [6] * 4 + [22] * 4),
        ("all", [0] * 4 + [1] * 4),
        ("count", [3] * 4 + [4] * 4),
    ],
)
def test_lanes_meet_only_in_their_group(kind, want):
    assert lanes.result(f"{kind} 4", "int32", torch.arange(8), 1).tolist() == want


@pytest.mark.parametrize(
    ("op", "dtype", "operands", "want"),
    [
        ("popcount", "int32", [-1], 32),
        ("clz", "uint64", [5], 61),
        ("clz", "uint32", [0], 32),
        ("mulhi", "uint32", [2**32 - 1, 2**32 - 1], 2**32 - 2),
        ("ceildiv", "int8", [7, 2], 4),
        ("floordiv", "int8", [7, -2], -4),
        ("fmod", "float32", [-7.0, 4.0], -3.0),
        ("clamp", "int8", [9, -1, 3], 3),
    ],
)
def test_an_operator_gives_its_value(op, dtype, operands, want):
    held = torch.tensor(operands, dtype=torch.float64 if "float" in dtype else torch.int64)
    assert apply(op, dtype, *held).item() == want


@pytest.mark.parametrize("form", ["permute", "transpose", "flip", "roll", "sort", "swap", "widen"])
def test_a_step_that_moves_elements_keeps_each_once(form):
    tile = (torch.arange(24) * 7 % 24).view(1, 4, 6)
    results = [chains.result(chain(seed, "reshape", form), TILE_OF_24, tile) for seed in range(20)]
    assert all(sorted(each.flatten().tolist()) == list(range(24)) for each in results)
    assert any(not each.equal(tile) for each in results)


@pytest.mark.parametrize("form", layouts.STEPS)
def test_a_view_stays_inside_its_buffer(form):
    views = [view(seed, form, form) for seed in range(30)]
    for each in views:
        offsets = each.offsets(torch.arange(64).view(-1, 1), 8)
        assert 0 <= offsets.min() <= offsets.max() < each.extent
    assert any(kind == form for each in views for kind, _ in each.steps)
