"""Finds the changes in a case on a simulated GPU that its outcome, `compiled`, does not show."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from kernelgate.gate.change import Change
from kernelgate.gate.finding import Finding, FindingKind, Sides
from kernelgate.records.model import Case, Record, Simulation, Usage
from kernelgate.records.outcomes import Outcome
from kernelgate.records.simulated import split_stop
from kernelgate.records.text import count

TOPIC = "simulation"
NEW_ERROR = FindingKind(TOPIC, "new error", Change.REGRESSION)
STOPS_ELSEWHERE = FindingKind(TOPIC, "stops elsewhere", Change.LOST_EVIDENCE)
FEWER_KERNELS = FindingKind(TOPIC, "fewer kernels called", Change.LOST_EVIDENCE)
REJECTED = FindingKind(TOPIC, "configurations not built", Change.REGRESSION)

#: By digest, the cases of a record that called the kernel.
_Callers = Mapping[str, list[Case]]


def findings(sides: Sides) -> Iterator[Finding]:
    old_callers, new_callers = _callers(sides.baseline), _callers(sides.candidate)
    for old, new in sides.good_cases:
        if new.outcome is not Outcome.COMPILED:
            continue
        before, after = old.simulation or Simulation(), new.simulation or Simulation()
        if not sides.baseline.run.has_gpu_for(old.target or sides.baseline.run.target):
            yield from _stop(old.id, before.stopped, after.stopped)
            yield from _rejected(old, new, old_callers)
            yield from _calls(old, new, new_callers)
        elif after.stopped:  # The cause may be the simulation, which the baseline did not have.
            sentence = f"The baseline had a GPU, and the candidate stopped at {after.stopped}"
            yield Finding(old.id, STOPS_ELSEWHERE, "", sentence)


def _stop(case_id: str, before: str | None, after: str | None) -> Iterator[Finding]:
    if not after:
        return
    if not before:
        yield Finding(case_id, NEW_ERROR, "", f"It now stops at {after}")
        return
    (old_place, old_error), (place, error) = split_stop(before), split_stop(after)
    if place != old_place:  # The candidate may have got further than the baseline.
        yield Finding(case_id, STOPS_ELSEWHERE, "", f"It stopped at {old_place}, and now {after}")
    elif error != old_error:
        yield Finding(case_id, NEW_ERROR, "", f"It stopped with {old_error}, and now at {after}")


def _rejected(old: Case, new: Case, baseline: _Callers) -> Iterator[Finding]:
    before, after = _errors(old), _errors(new)
    if after.total() <= before.total():
        return
    if not any(_errors(each).total() >= after.total() for each in _tuned_by(old, new, baseline)):
        yield from (Finding(old.id, REJECTED, "autotuner", error) for error in after - before)


def _calls(old: Case, new: Case, candidate: _Callers) -> Iterator[Finding]:
    for toolchain, usage in (old.toolchains or {}).items():
        was, now = len(usage.called), len((new.toolchains or {}).get(toolchain, Usage()).called)
        if usage.skipped and now < was and not any(_tuned_by(new, old, candidate)):
            sentence = f"The baseline called {count(was, 'kernel')} here, and the candidate {now}."
            yield Finding(old.id, FEWER_KERNELS, toolchain, sentence)


def _tuned_by(case: Case, other_side: Case, callers: _Callers) -> Iterator[Case]:
    """The cases that did the tuning for `case`, if it lacks only configurations of its kernels.

    An autotuner tries every configuration in the first case of a process, and then calls only
    the best. Which case that is may differ between the sides.
    """
    called, wanted = _called(case), len(_called(other_side))
    if 0 < len(called) < wanted and len(_names(case)) == len(_names(other_side)) > 0:
        for each in min((callers[digest] for digest in called), key=len):
            if called < (more := _called(each)) and len(more) >= wanted:
                yield each


def _callers(record: Record) -> _Callers:
    callers = defaultdict(list)
    for case in record.cases:
        for digest in _called(case):
            callers[digest].append(case)
    return callers


def _errors(case: Case) -> Counter[str]:
    return Counter(case.simulation.rejected if case.simulation else ())


def _called(case: Case) -> set[str]:
    return {digest for usage in (case.toolchains or {}).values() for digest in usage.called}


def _names(case: Case) -> set[str]:
    called = _called(case)
    return {code.name for code in case.code if code.digest in called}
