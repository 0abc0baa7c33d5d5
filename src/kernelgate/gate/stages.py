"""Joins a gate without a GPU, and a GPU's run of the cases that it chose, into one verdict."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from kernelgate.gate.change import BLOCKING, Change
from kernelgate.gate.gpu_cases import Reason, generated_in
from kernelgate.gate.machine_code import MachineCode
from kernelgate.gate.packages import moved_packages, toolchains_under_test
from kernelgate.gate.verdict import Comparison, Difference
from kernelgate.records.kernels import called_in, kernels_in, launched_and_passed
from kernelgate.records.model import ROOT, SESSION, Run
from kernelgate.records.outcomes import Outcome
from kernelgate.records.text import count
from kernelgate.toolchains import TOOLCHAINS

#: A sentence names this many kernels, cases or packages.
_NAMED = 5
#: For a kernel that its chosen case did not launch, this many other cases are tried.
_TRIES = 3
_WHOLE_SUITE = "run the whole suite on the GPU, without --after"


def join_stages(first: Comparison, second: Comparison) -> Comparison:
    """`first` is judged on builds alone, and `second` on runs."""
    passed = launched_and_passed(second.candidate)
    differences = {
        each.id: each.cleared(passed | _generated_and_passed(each, second))
        for each in first.differences
    }
    for each in second.differences:
        earlier = differences.get(each.id)
        if each.change is Change.REGRESSION or not (earlier and earlier.change in BLOCKING):
            differences[each.id] = each
    doubts = [*(f"in the first stage, {doubt}" for doubt in first.doubts), *second.doubts]
    if _has_cases(second):
        doubts += list(_mismatches(first, second)) or _not_run(first, second)
    else:
        doubts.append("a side of the second stage ran no case")
    unused = {waiver for waiver, _ in second.idle_waivers}
    return replace(
        second,
        differences=tuple(differences.values()),
        doubts=tuple(doubts),
        idle_waivers=tuple(each for each in first.idle_waivers if each[0] in unused),
        first_stage=first,
    )


def further_cases(first: Comparison, second: Comparison) -> set[str]:
    """The cases that can make up for a chosen case which did not go as the first stage expected."""
    if not _has_cases(second) or any(_mismatches(first, second)):
        return set()
    plan, further = first.gpu_cases, _no_longer_skipped(first, second)
    unmet = [plan.kernels[digest] for digest in _unlaunched(first, second)]
    unmet += [plan.toolchains[name] for name in _unused_toolchains(first, second)]
    for ids in unmet:
        further.update([each for each in ids if each not in second.candidate.results][:_TRIES])
    return further


def _generated_and_passed(simulated: Difference, second: Comparison) -> set[str]:
    """A case that passed has run the kernels of torch.compile that a GPU really gets."""
    ran = second.candidate.results.get(simulated.id)
    has_passed = ran and ran.outcome is Outcome.PASSED
    return generated_in(simulated.candidate) if has_passed and simulated.candidate else set()


def _has_cases(stage: Comparison) -> bool:
    return all(side.results.keys() - {ROOT, SESSION} for side in (stage.baseline, stage.candidate))


def _mismatches(first: Comparison, second: Comparison) -> Iterator[str]:
    """A sentence for each side whose stages differ in more than the machine."""
    stages = [(each.baseline.run, each.candidate.run) for each in (first, second)]
    under_test = {
        name for s in (first, second) for name in toolchains_under_test(s.baseline, s.candidate)
    }
    toolchains = [each for name, each in TOOLCHAINS.items() if name in under_test]
    fields = {"toolchain": "toolchain", "target": "target", "seed": "seed"}
    if any(each.needs_nvcc for each in toolchains):
        fields["cuda_toolkit"] = "CUDA toolkit"
    moved = {each.name for each in moved_packages(*stages[0])}
    for side, one, other in zip(("baseline", "candidate"), *stages, strict=True):
        values = [(label, getattr(one, f), getattr(other, f)) for f, label in fields.items()]
        owned = {
            n for n in (*one.packages, *other.packages) for t in toolchains if t.owns_package(n)
        }
        installed = (one.origins or {}).keys() & (other.origins or {}).keys()
        values += [(n, _pin(one, n), _pin(other, n)) for n in sorted(moved | owned | installed)]
        found = [f"{label} ({a or 'none'} and {b or 'none'})" for label, a, b in values if a != b]
        if one.sources != other.sources:
            found.insert(0, "the sources of the tests or of kernelgate")
        if found:
            yield f"the {side}'s two stages differ in {_some(found)}"
        elif not one.sources:
            yield f"the {side} has no digest of its sources to match its stages by; {_WHOLE_SUITE}"


def _pin(run: Run, name: str) -> str | None:
    """The package's version and file, without what may differ from one machine to the next."""
    version, origin = run.packages.get(name), (run.origins or {}).get(name)
    if version and (name == "torch" or (origin and origin.hash.startswith("sources:"))):
        return version.partition("+")[0]
    return f"{version} {origin.hash}" if origin and origin.direct else version


def _not_run(first: Comparison, second: Comparison) -> Iterator[str]:
    """A sentence for each way in which the GPU did not run what the first stage relies on."""
    ran = second.candidate.results.keys() | second.candidate.scopes
    if absent := [each for each in first.gpu_cases.cases if each not in ran]:
        yield f"the GPU did not run {count(len(absent), 'chosen case')}: {_some(absent)}"
    if rest := sorted(_no_longer_skipped(first, second)):
        yield f"the GPU may not skip {count(len(rest), 'case')} that it did not run: {_some(rest)}"
    if missed := _unlaunched(first, second):
        what = f"{count(len(missed), 'changed kernel')} ({_names(missed, first.code)})"
        yield f"no case that passed on the GPU launched {what}; {_WHOLE_SUITE}"
    for name in _unused_toolchains(first, second):
        yield f"no case that passed on the GPU launched a kernel of {name}"
    if other := _unpredicted(first, second):
        what = f"{count(len(other), 'changed kernel')} ({_names(other, second.code)})"
        yield f"the GPU launched {what} that the first stage did not predict; {_WHOLE_SUITE}"


def _unlaunched(first: Comparison, second: Comparison) -> set[str]:
    return first.gpu_cases.kernels.keys() - launched_and_passed(second.candidate)


def _unused_toolchains(first: Comparison, second: Comparison) -> list[str]:
    return [n for n in first.gpu_cases.toolchains if not launched_and_passed(second.candidate, n)]


def _no_longer_skipped(first: Comparison, second: Comparison) -> set[str]:
    """The cases that were not run, although the skipped case that stood for them was."""
    sides, skips = (second.baseline, second.candidate), (Outcome.SKIPPED, Outcome.UNSUPPORTED)
    return {
        other
        for case_id, others in first.gpu_cases.skipped_alike.items()
        if any((case := side.results.get(case_id)) and case.outcome not in skips for side in sides)
        for other in others
        if other not in second.candidate.results
    }


def _unpredicted(first: Comparison, second: Comparison) -> set[str]:
    """Changed kernels of cases that the first stage seemed to follow. Others may have more."""
    chosen = first.gpu_cases.cases
    followed = [id for id, why in chosen.items() if why in (Reason.CHANGED, Reason.TOOLCHAIN)]
    cases = filter(None, map(second.candidate.results.get, followed))
    launched = {digest for case in cases for digest in called_in(case, second.candidate)}
    old = {digest for case in second.baseline.cases for digest in kernels_in(case, second.baseline)}
    return launched - old - first.code.changed.keys()


def _names(digests: Collection[str], code: MachineCode) -> str:
    return _some(sorted(set(map(code.name, digests))))


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
