"""The report's shortcut through all pairs of envs gives what the gate gives."""

from collections import Counter
from itertools import permutations

import pytest

from kernelgate.gate import Verdict, compare
from kernelgate.outcomes import Require
from kernelgate.report.pairs import Pairs
from support.varied import varied_records


def disagreements(records, verdicts):
    pairs = Pairs(records, {id for record in records for id in record.results})
    for at, to in permutations(range(len(records)), 2):
        for require in Require:
            whole, quick = compare(records[at], records[to], require), pairs.judge(at, to, require)
            steps = (
                pairs.kinds[at][row] * pairs.stride + pairs.kinds[to][row] for row in pairs.rows
            )
            found = zip(pairs.ids, map(pairs.tables[quick.table].get, steps), strict=True)
            changes = {id: change for id, change in found if change}
            wanted = {each.id: each.change for each in reversed(whole.differences)}
            verdicts[whole.verdict] += 1
            if (quick.verdict, quick.doubts, changes) != (whole.verdict, whole.doubts, wanted):
                yield at, to, require, changes.items() ^ wanted.items()


@pytest.mark.parametrize("seed", [*range(5), 39])
def test_every_verdict_and_every_change_is_the_gates(seed):
    verdicts = Counter()
    assert list(disagreements(varied_records(seed, 20), verdicts)) == []
    assert verdicts.keys() == set(Verdict)
