from itertools import combinations, product

from kernelgate.fixtures.pairwise import pairwise

AXES = ("abc", (1, 2, 3), (True, False), "xy")


def pairs(rows):
    return {pair for row in rows for pair in combinations(enumerate(row), 2)}


def test_every_pair_meets_in_few_rows():
    rows = pairwise(*AXES)
    assert pairs(rows) == pairs(product(*AXES))
    assert len(rows) <= 10


def test_excluded_rows_cost_no_other_pair():
    def allowed(letter, number, *_):
        return (letter, number) != ("a", 1)

    rows = pairwise(*AXES, where=allowed)
    assert pairs(rows) == pairs(product(*AXES)) - {((0, "a"), (1, 1))}


def test_one_axis_is_kept_whole():
    assert pairwise("ab") == [("a",), ("b",)]
