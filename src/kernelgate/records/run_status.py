"""Decides whether one run is green, and writes its closing summary."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelgate.records import Case, Identity, Record, causes, guards, kernels, subjects
from kernelgate.records.known_issues import KnownIssue, explain
from kernelgate.records.mutants import UNTRIED, Catch, judge
from kernelgate.records.outcomes import BUILT, EVIDENCE, RED, Outcome, Require
from kernelgate.records.simulated import describe_gaps
from kernelgate.records.text import printable, tally


def unexplained(record: Record, issues: Sequence[KnownIssue]) -> list[Case]:
    """The red cases that no known issue accounts for."""
    red = (case for case in record.cases if case.outcome in RED)
    return [case for case in red if not explain(issues, case, record.run.toolchain)]


def fails(case: Case, issues: Sequence[KnownIssue], toolchain: Identity | None) -> bool:
    """Whether pytest counted this result as a failure."""
    if case.mutant:
        return case.outcome is not case.mutant.expects and not is_untried(case, issues, toolchain)
    return (case.outcome in RED) != case.xfail and not explain(issues, case, toolchain)


def is_untried(mutant: Case, issues: Sequence[KnownIssue], toolchain: Identity | None) -> bool:
    """Whether the mutant was not run, or hit the known issue that its twin has too."""
    assert mutant.mutant
    as_twin = replace(mutant, id=mutant.mutant.twin, mutant=None)
    return mutant.outcome in UNTRIED - RED or explain(issues, as_twin, toolchain) is not None


def why_not_green(record: Record, require: Require, needs_kernel: bool) -> str | None:
    """Why a run without a single failure is still not green."""
    toolchain = record.run.toolchain.name if record.run.toolchain else None
    outcomes = {case.outcome for case in record.cases}
    if not outcomes & EVIDENCE.keys():
        return "no case passed or compiled"
    if require is Require.RUN and not record.passed_on_gpu:
        return "a run on a GPU is required, and no case passed on one"
    if toolchain and (copy := next(kernels.unpinned_imports(record, toolchain), None)):
        return copy
    if copy := next(subjects.other_copies(record), None):
        return copy
    if needs_kernel and (missing := _missing_evidence(record, require, toolchain)):
        return missing
    if any(judge(mutant, record) is Catch.MISSED for mutant in record.mutants):
        return "a planted bug was not caught"
    if any(mutant.outcome is Outcome.NOT_RUN for mutant in record.mutants):
        return "the run ended before its mutants"
    return None


def _missing_evidence(record: Record, require: Require, toolchain: str | None) -> str | None:
    if record.run.subjects:
        return next(subjects.missing_evidence(record, require), None)
    return kernels.missing_evidence(record, require, toolchain)


def summary(
    record: Record, issues: Sequence[KnownIssue], require: Require, needs_kernel: bool
) -> list[str]:
    return [printable(line) for line in _lines(record, issues, require, needs_kernel)]


def _lines(
    record: Record, issues: Sequence[KnownIssue], require: Require, needs_kernel: bool
) -> Iterator[str]:
    run = record.run
    for issue in (each for each in issues if each.fixed_in(record)):
        yield f"known issue fixed, it no longer reproduces: {issue.title}"
    yield from causes.describe(causes.causes(record.cases, issues, run.toolchain))
    if catches := Counter(judge(mutant, record) for mutant in record.mutants):
        yield "mutants (planted bugs): " + "; ".join(f"{n} {c}" for c, n in catches.items())
    yield from (kernels.describe_unhooked(*hook) for hook in sorted(kernels.unhooked(record)))
    for why in sorted({guards.why_unavailable(case) for case in record.cases} - {""}):
        yield f"the tests had no guarded memory: {why}"
    yield subjects.describe_evidence(record, require)
    yield from describe_gaps(record)
    if reason := why_not_green(record, require, needs_kernel):
        yield f"not green: {reason}"
    by_target = defaultdict(list)
    for case in record.cases:
        by_target[case.target or run.target].append(case)
    own = by_target.pop(run.target, [])
    for target, cases in sorted(by_target.items()):
        yield f"for {target}: {'; '.join(tally(cases))}"
    if run.arch != run.target and any(case.outcome in BUILT for case in own):
        yield f"compiled, not run: there is {run.hardware} here, so none of its results was checked"
    toolchain = f", {run.toolchain}" if run.toolchain else ""
    yield f"{run.env}{toolchain}, {run.setting}: {'; '.join(tally(own)) or 'no cases'}"
