"""Finds the cases that a new release neither fails nor runs as far as the release before."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kernelgate.records import Record
from kernelgate.records.causes import signature
from kernelgate.records.outcomes import EVIDENCE, RED
from kernelgate.records.text import count
from kernelgate.report.data import version_of


def losses(made: Record, recorded: Sequence[Record]) -> Iterator[str]:
    """For each reason, a line that counts its cases and a line with one of them."""
    if not (earlier := _before(made, recorded)):
        return
    lost = defaultdict(list)
    for old in (c for c in earlier.cases if c.outcome in EVIDENCE and not c.subtest_of):
        if not (new := made.find(old.id)):
            lost["absent"].append(old.id)
        elif new.outcome not in RED and EVIDENCE.get(new.outcome, 0) < EVIDENCE[old.outcome]:
            reason = "" if new.outcome in EVIDENCE else signature(new)
            lost[": ".join(filter(None, [new.outcome.label, reason]))].append(old.id)
    for now, ids in lost.items():
        cases = count(len(ids), "case")
        yield f"{made.run.env}: {cases} that went further on {earlier.run.env}, now {now}"
        yield f"  {ids[0]}"


def _before(made: Record, recorded: Sequence[Record]) -> Record | None:
    """The largest record of the nearest older release, on the same hardware if there is one."""
    run = made.run
    older = (
        each
        for each in recorded
        if each.run.toolchain and run.toolchain and each.run.toolchain.name == run.toolchain.name
        if version_of(each.run) < version_of(run)
    )
    return max(
        older,
        key=lambda each: (each.run.arch == run.arch, version_of(each.run), len(each.results)),
        default=None,
    )
