"""A case that stays good and stops using its toolchain may have taken a fallback."""

from collections.abc import Iterator

from kernelgate.gate.change import Change
from kernelgate.gate.finding import Finding, FindingKind, Sides
from kernelgate.gate.packages import toolchains_under_test
from kernelgate.records import Record
from kernelgate.records.kernels import has_launch, kernels_in
from kernelgate.records.outcomes import EVIDENCE, Outcome

TOPIC = "no-kernel"
UNUSED = FindingKind(TOPIC, "kernel not used", Change.LOST_EVIDENCE)


def findings(sides: Sides) -> Iterator[Finding]:
    old, new = sides.baseline, sides.candidate
    for toolchain in toolchains_under_test(old.run, new.run) if sides.policy.kernels else ():
        for case_id, verb in _unused(old, new, toolchain):
            sentence = f"The baseline {verb} a kernel here, and the candidate did not."
            yield Finding(case_id, UNUSED, toolchain or "", sentence)


def _unused(
    baseline: Record, candidate: Record, toolchain: str | None
) -> Iterator[tuple[str, str]]:
    unbuilt = []
    for old in (case for case in baseline.cases if case.toolchains):
        new = candidate.results.get(old.id)
        if not new or not {old.outcome, new.outcome} <= EVIDENCE.keys():
            continue
        if old.outcome is new.outcome is Outcome.PASSED and has_launch(old, baseline, toolchain):
            if not has_launch(new, candidate, toolchain):
                yield old.id, "launched"
        elif kernels_in(old, baseline, toolchain) and not kernels_in(new, candidate, toolchain):
            unbuilt.append(old.id)
    # A memoised build shows only in the first case that needs it, so count the whole run's too.
    if unbuilt and _count(candidate, toolchain) < _count(baseline, toolchain):
        yield from ((case_id, "built") for case_id in unbuilt)


def _count(record: Record, toolchain: str | None) -> int:
    return len(set().union(*(kernels_in(case, record, toolchain) for case in record.cases)))
