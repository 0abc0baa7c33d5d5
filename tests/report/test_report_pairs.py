"""Which pairs of columns the report gives to the gate."""

from dataclasses import replace
from itertools import pairwise, permutations

from kernelgate.gate import Verdict
from kernelgate.records import Identity, Record
from kernelgate.records.model import Usage
from kernelgate.records.outcomes import Require
from kernelgate.report import comparisons
from kernelgate.report.matrix import tables
from support.matrix import build_matrix
from support.records import case, record

RAN = case("mine.py::a", "passed", toolchains={"cutlass-dsl": Usage(("k",), launched=True)})


def compared(records):
    """The gate's results, by the env names of the baseline and the candidate."""
    matrix, by_env = build_matrix(records, ()), {each.run.env: each for each in records}
    envs = [column.run.env for column in matrix.columns]
    found = comparisons.compare_columns([by_env[env] for env in envs], tables(matrix))
    return {(envs[old], envs[new]): results for (old, new), results in found.items()}


def test_every_pair_within_a_toolchain_is_compared_and_none_across():
    own = [record(RAN, version=version, env=version) for version in "123"]
    other = record(RAN, env="other", toolchain=Identity("tilelang", "1"))
    assert compared([*own, other]).keys() == set(permutations("123", 2))


def test_a_record_that_names_no_toolchain_is_compared_with_any_other():
    wrong = case(RAN.id, "wrong")
    records = [record(RAN, env="a", toolchain=None), record(RAN, env="b", toolchain=None)]
    found = compared([*records, record(wrong, env="c")])
    assert found.keys() == set(permutations("abc", 2))
    assert found["a", "b"][Require.RUN].verdict is Verdict.UPGRADE
    assert found["a", "c"][Require.RUN].verdict is Verdict.HOLD


def test_builds_are_judged_too_only_if_a_side_had_no_gpu():
    found = compared([record(RAN, env="a"), record(RAN, env="b"), record(RAN, env="c", arch=None)])
    assert list(found["a", "b"]) == [Require.RUN]
    assert list(found["a", "c"]) == list(found["c", "a"]) == [Require.RUN, Require.COMPILE]


def test_past_the_limit_the_nearest_versions_come_first(monkeypatch):
    results = {f"t.py::{n}": replace(RAN, id=f"t.py::{n}") for n in range(200)}
    records = [Record(record(version=version, env=version).run, results) for version in "1234"]
    upgrades, downgrades = set(pairwise("1234")), set(pairwise("4321"))
    # Each comparison counts as 400 results, and 100 more for its packages.
    for limit, pairs in [
        (0, upgrades),
        (3000, upgrades | downgrades),
        (3001, upgrades | downgrades | {("2", "4")}),
    ]:
        monkeypatch.setattr(comparisons, "MAX_RESULTS", limit)
        assert compared(records).keys() == pairs
