"""UPGRADE must rest on kernels that the pinned toolchains built or ran."""

from collections.abc import Iterator

from kernelgate.gate.change import Kind
from kernelgate.gate.observation import Observation, Reading
from kernelgate.gate.packages import moved_packages
from kernelgate.outcomes import EVIDENCE, Outcome, Require
from kernelgate.records import Record, kernels
from kernelgate.toolchains import TOOLCHAINS


def under_test(baseline: Record, candidate: Record) -> list[str | None]:
    """The toolchains that moved, or else the run's own. None stands for any toolchain."""
    old, new = baseline.run, candidate.run
    changed = {each.name for each in moved_packages(old, new) if each.baseline and each.candidate}
    names = {name for name, each in TOOLCHAINS.items() if changed.intersection(each.published_as)}
    if new.toolchain and (new.toolchain != old.toolchain or not names):
        names.add(new.toolchain.name)
    return [*sorted(names)] or [None]


def doubts(baseline: Record, candidate: Record, require: Require, needed: bool) -> Iterator[str]:
    """Why the kernels are too weak for UPGRADE. `needed` is false under `--no-kernels`."""
    toolchains = under_test(baseline, candidate)
    for toolchain in toolchains:
        for side, record in (("baseline", baseline), ("candidate", candidate)):
            copies = kernels.unpinned_imports(record, toolchain)
            yield from (f"on the {side}, {sentence}" for sentence in copies)
        if needed and (missing := kernels.missing_evidence(candidate, require, toolchain)):
            yield f"on the candidate, {missing}"
    for toolchain, what in sorted(kernels.unhooked(candidate) - kernels.unhooked(baseline)):
        if needed and {toolchain, None}.intersection(toolchains):
            yield f"on the candidate, {kernels.describe_unhooked(toolchain, what)}"


def findings(baseline: Record, candidate: Record) -> Iterator[tuple[str, Observation]]:
    """A case that stays good and stops using a toolchain may have taken a fallback."""
    for toolchain in under_test(baseline, candidate):
        before, after = (
            set().union(*(kernels.kernels_in(case, record, toolchain) for case in record.cases))
            for record in (baseline, candidate)
        )
        for old in baseline.cases:
            new = candidate.results.get(old.id)
            if not new or old.subtest_of or not {old.outcome, new.outcome} <= EVIDENCE.keys():
                continue
            launched = old.toolchains and kernels.has_launch(old, baseline, toolchain)
            if launched and old.outcome is new.outcome is Outcome.PASSED:
                verb, lost = "launched", not kernels.has_launch(new, candidate, toolchain)
            else:
                # A memoised build shows in the first case that needs it, so count the whole run.
                had = len(after) < len(before) and kernels.kernels_in(old, baseline, toolchain)
                verb, lost = (
                    "built",
                    bool(had) and not kernels.kernels_in(new, candidate, toolchain),
                )
            if lost:
                sentence = f"The baseline {verb} a kernel here, and the candidate did not."
                yield old.id, Observation(Kind.KERNEL, Reading.NO_KERNEL, toolchain or "", sentence)
