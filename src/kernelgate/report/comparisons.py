"""Runs the gate on pairs of columns, for the Compare view and the matrix's row of verdicts."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations

from kernelgate.gate import Change, Comparison, Difference, Verdict, compare
from kernelgate.gate.change import BLOCKING
from kernelgate.gate.formats.summary import transition
from kernelgate.records import Record, Run
from kernelgate.records.kernels import describe_kernels
from kernelgate.records.outcomes import Require
from kernelgate.report.matrix import Table

#: A report stops comparing once the gate has read this many results, counting both sides of each
#: comparison. The limit is a count and not a time, so that the same records give the same page.
MAX_RESULTS = 400_000
#: Besides its results, a comparison costs about as much as this many, for the two runs' packages.
_OVERHEAD = 100

#: The indexes of the baseline's and the candidate's column.
Pair = tuple[int, int]


@dataclass(frozen=True)
class GateResult:
    """The part of a `Comparison` that the page shows."""

    verdict: Verdict
    #: The gate's line on the kernels that the candidate built or ran.
    evidence: str
    doubts: tuple[str, ...]
    #: By case id.
    changes: Mapping[str, Change]
    #: By case id, why the case blocks the upgrade where its two outcomes do not show that.
    reasons: Mapping[str, Sequence[str]]


def compare_columns(
    records: Sequence[Record], tables: Sequence[Table]
) -> dict[Pair, dict[Require, GateResult]]:
    """Compare the pairs that `_select_pairs` picks. `records` has one record for each column."""
    evidence = functools.cache(lambda column, require: describe_kernels(records[column], require))
    return {
        (old, new): {
            require: _result(compare(records[old], records[new], require), evidence(new, require))
            for require in _requirements(records, (old, new))
        }
        for old, new in _select_pairs(records, tables)
    }


def _select_pairs(records: Sequence[Record], tables: Sequence[Table]) -> Iterator[Pair]:
    """Yield the pairs of neighbours, then the other pairs, nearest first, up to `MAX_RESULTS`.

    The step from a column to the next on the same hardware is compared whatever the limit: the
    matrix shows its verdict, and all such steps together cost only in proportion to the records.
    """
    groups = [list(group) for table in tables for group in table.by_setting.values()]
    neighbours = {pair for group in groups for pair in pairwise(group)}
    position = {column: at for at, column in enumerate(c for group in groups for c in group)}

    def priority(pair: Pair) -> tuple[bool, bool, int, int, int]:
        """At one distance, upgrades come before downgrades, and new versions before old."""
        old, new = (position[column] for column in pair)
        other_hardware = records[pair[0]].run.setting != records[pair[1]].run.setting
        return pair not in neighbours, other_hardware, abs(new - old), old > new, -new

    every = permutations(range(len(records)), 2)
    pairs = [(old, new) for old, new in every if _comparable(records[old].run, records[new].run)]
    spent = 0
    for pair in sorted(pairs, key=priority):
        if spent >= MAX_RESULTS and pair not in neighbours:
            return
        yield pair
        cost = _OVERHEAD + sum(len(records[column].results) for column in pair)
        spent += cost * len(_requirements(records, pair))


def _comparable(old: Run, new: Run) -> bool:
    """A run that names no toolchain, as after a failed install, can be compared with any other."""
    return not (old.toolchain and new.toolchain) or old.toolchain.name == new.toolchain.name


def _requirements(records: Sequence[Record], pair: Pair) -> list[Require]:
    """The gate's default, and also `--require compile` if a side had no GPU."""
    on_gpus = all(records[column].run.arch for column in pair)
    return [Require.RUN] if on_gpus else [Require.RUN, Require.COMPILE]


def _result(comparison: Comparison, evidence: str) -> GateResult:
    differences = comparison.differences
    return GateResult(
        comparison.verdict,
        evidence,
        comparison.doubts,
        changes={each.id: each.change for each in differences},
        reasons={each.id: _reasons(each) for each in differences if each.change in BLOCKING},
    )


def _reasons(difference: Difference) -> list[str]:
    """The findings that block, or else the gate's words for a case that kept its outcome."""
    old, new = difference.baseline, difference.candidate
    findings = [finding.text for finding in difference.decisive]
    same_outcome = old and new and old.outcome is new.outcome
    return findings or ([transition(difference)] if same_outcome else [])
