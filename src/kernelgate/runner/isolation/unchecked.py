"""Decides when a failed case is run once more without the checks, and what that shows."""

import re
from dataclasses import replace

from kernelgate.case.switches import CHECKED
from kernelgate.records import Case, guards, outputs, schema
from kernelgate.records.outcomes import FAILURES, Outcome
from kernelgate.runner.isolation import out_of_memory
from kernelgate.runner.isolation.attempt import Attempt

#: How torch refuses something that only its own allocator has.
_PLUGGABLE = re.compile(r"CUDAPluggableAllocator|pluggable does not")


def unsupported_feature(case: Case) -> str:
    """What the case needs that guarded memory lacks. Such an attempt says nothing of a kernel."""
    if guards.is_on(case) and _PLUGGABLE.search(case.message):
        return "all the features of torch's allocator"
    return guards.unsupported_feature(case)


def is_needed(case: Case) -> bool:
    if guards.is_on(case) and out_of_memory.caused(case):
        return True
    is_build = case.outcome in (Outcome.COMPILE_ERROR, Outcome.IMPORT_ERROR)
    was_checked = (guards.is_on(case) and not is_build) or CHECKED in (case.extra or {})
    return bool(unsupported_feature(case)) or (was_checked and case.outcome in FAILURES)


def combine(checked: Attempt, plain: Attempt) -> Attempt:
    """The failure stands. The evidence is that of the attempt which may have got further."""
    case = checked.case
    feature = unsupported_feature(case)
    if feature or case.outcome is Outcome.MACHINE_ERROR:
        state = guards.unsupported(feature or "as much memory as torch's allocator does")
        plain.case = replace(plain.case, extra={**(plain.case.extra or {}), guards.KEY: state})
        return plain
    if plain.case.outcome in (case.outcome, Outcome.MACHINE_ERROR):
        return checked
    extra = {**(case.extra or {}), **(plain.case.extra or {}), **_all_outputs(case, plain.case)}
    seen = {name: getattr(plain.case, name) for name in ("toolchains", "code", "timing")}
    checked.case = replace(_marked(case, plain.case), extra=extra, **seen)
    subtests = {each.id: each for each in checked.subtests}
    for after in plain.subtests:
        before = subtests.get(after.id, replace(case, id=after.id, subtest_of=case.id))
        is_due_to_checks = before.outcome in FAILURES and before.outcome is not after.outcome
        subtests[after.id] = _marked(before, after) if is_due_to_checks else before
    checked.subtests = list(subtests.values())
    return checked


def _all_outputs(checked: Case, plain: Case) -> dict[str, object]:
    """Only the checked attempt has poison and every configuration, so its launches are kept too."""
    first, second = outputs.outputs_of(checked), outputs.outputs_of(plain)
    if not (first and second):
        return {}
    known = {(each.kernel, each.inputs, each.outputs) for each in first.launches}
    more = (
        each for each in second.launches if (each.kernel, each.inputs, each.outputs) not in known
    )
    return {outputs.KEY: schema.dump(replace(second, launches=(*first.launches, *more)))}


def _marked(checked: Case, plain: Case) -> Case:
    ending = f"{plain.outcome.label}. {plain.headline}".strip()
    note = f"\nWithout guarded memory and the other checks, the case ends as {ending}"
    return replace(checked, message=checked.message + note, unchecked=plain.outcome)
