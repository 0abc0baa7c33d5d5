"""The example project's runs on a GPU, as they were recorded. .ci/run gates it on builds."""

import re
from pathlib import Path

import pytest

from kernelgate.gate import Change, Verdict, compare
from kernelgate.records import read_record

CHECKOUT = Path(__file__).parents[2]
EXAMPLE = CHECKOUT / "examples" / "compaction"
TESTS = [
    f"tests/{path.name}::{name}"
    for path in sorted(EXAMPLE.glob("tests/test_*.py"))
    for name in re.findall(r"^def (test_\w+)", path.read_text(), re.MULTILINE)
]


@pytest.mark.parametrize(
    ("version", "verdict", "regressed"),
    [("0.1.12", Verdict.HOLD, TESTS), ("0.1.16", Verdict.UPGRADE, [])],
)
def test_a_repeated_atomic_holds_0_1_12_and_not_0_1_16(version, verdict, regressed):
    old, new = (read_record(EXAMPLE / f"records/tilelang-{v}.jsonl") for v in ("0.1.10", version))
    comparison = compare(old, new)
    assert [case.id for case in old.cases] == TESTS
    assert comparison.verdict is verdict
    assert [each.id for each in comparison.having(Change.REGRESSION)] == regressed
