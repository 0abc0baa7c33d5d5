"""Chooses the cases that a GPU must run after a gate without one. docs/gate.md has the reasons."""

import heapq
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

from kernelgate.gate.machine_code import MachineCode, is_full
from kernelgate.gate.packages import moved_packages
from kernelgate.records.kernels import called_in, kernels_in
from kernelgate.records.model import ROOT, SESSION, Case, Record, Simulation
from kernelgate.records.outcomes import RED, Outcome, Phase
from kernelgate.records.secrets import selectable
from kernelgate.records.subjects import may_use
from kernelgate.toolchains import COMPILERS, TOOLCHAINS
from kernelgate.toolchains.torch_compile import GENERATED


class Reason(StrEnum):
    """Why a case is chosen, in words that can follow a count of cases."""

    CHANGED = "for changed kernels"
    TOOLCHAIN = "for a toolchain's runtime"
    GENERATED = "for kernels of torch.compile"
    SUBJECT = "for a package that moved"
    STOPPED = "stopped early"
    BUILT = "only built"
    UNSEEN = "with unseen kernels"
    FAILED = "failing"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class GpuCases:
    #: By id, in the order of the run.
    cases: Mapping[str, Reason]
    #: The changed kernels that must be launched, each with its cases, the cheapest first.
    kernels: Mapping[str, tuple[str, ...]]
    #: Likewise, the toolchains of which a kernel must be launched.
    toolchains: Mapping[str, tuple[str, ...]]
    #: For a skipped case, the other cases of its test that were skipped for the same reason.
    skipped_alike: Mapping[str, tuple[str, ...]]

    def as_arguments(self) -> str:
        """The text of a file for `pytest @FILE`."""
        return "".join(f"{line}\n" for line in dict.fromkeys(map(_argument, self.cases)))


def choose(
    baseline: Record, candidate: Record, code: MachineCode, suspects: Collection[str] = ()
) -> GpuCases:
    """`suspects` are the digests of kernels that must be launched, changed or not."""
    tests = [
        case
        for case in candidate.cases
        if case.target in (None, candidate.run.target) and not case.subtest_of
        if case.id not in (ROOT, SESSION)
    ]
    cheapest = sorted(tests, key=_cost)
    chosen, skipped_alike = _not_followed(cheapest, baseline, candidate, code)
    changed = {(digest, case_id) for digest, ids in code.changed.items() for case_id in ids}
    # A GPU may get other generated kernels than were predicted, since they depend on torch's
    # build, on measured times and on earlier cases.
    generated = {digest for case in tests for digest in generated_in(case)}
    changed = {each for each in changed if each[0] not in generated}
    suspects = set(suspects) - generated
    kernels, toolchains = defaultdict(list), defaultdict(list)
    for case in (case for case in cheapest if case.outcome is Outcome.COMPILED):
        # Of an overfull case, the GPU's record may hold other kernels than this one.
        for digest in sorted(called_in(case, candidate)) if case.id not in code.overfull else ():
            if digest in suspects or (is_full(digest) and (digest, case.id) in changed):
                kernels[digest].append(case.id)
        for toolchain in candidate.usages[case.id]:
            if called_in(case, candidate, toolchain):
                toolchains[toolchain].append(case.id)
    for needs, reason in ((kernels, Reason.CHANGED), (toolchains, Reason.TOOLCHAIN)):
        chosen |= dict.fromkeys(_cover(needs, chosen, candidate), reason)
    for subject in candidate.run.subjects:
        # A library's own code decides what an identical kernel is given, so each use must run.
        users = [case for case in cheapest if case.outcome not in RED and may_use(case, subject)]
        needed = [case.id for case in users if case.outcome is Outcome.COMPILED]
        needed = [] if subject == "torch" else needed  # Nearly every case uses torch.
        if users and not needed and chosen.keys().isdisjoint(case.id for case in users):
            needed = [users[0].id]
        chosen = dict.fromkeys(needed, Reason.SUBJECT) | chosen
    return GpuCases(
        {case.id: chosen[case.id] for case in tests if case.id in chosen},
        {digest: tuple(ids) for digest, ids in kernels.items()},
        {toolchain: tuple(ids) for toolchain, ids in toolchains.items()},
        skipped_alike,
    )


def generated_in(case: Case) -> set[str]:
    """The digests of the case's kernels that torch.compile wrote."""
    return {each.digest for each in case.code if each.digest and GENERATED.match(each.name)}


def moved_runtime(baseline: Record, candidate: Record) -> list[str]:
    """The packages that moved and take part in a launch without changing a kernel's digest."""
    moved = (each.name for each in moved_packages(baseline.run, candidate.run))
    return [
        name
        for name in moved
        if name == "torch" or any(each.owns_package(name) for each in TOOLCHAINS.values())
        if name not in COMPILERS and (name == "torch" or name not in candidate.run.subjects)
    ]


def _not_followed(
    cases: Iterable[Case], baseline: Record, candidate: Record, code: MachineCode
) -> tuple[dict[str, Reason], dict[str, tuple[str, ...]]]:
    """The cases whose kernels may not all be known. Where it is sound, one stands for several."""
    moved = {each.name for each in moved_packages(baseline.run, candidate.run)}
    with_torch = (each for each in TOOLCHAINS.values() if each.comes_with_torch)
    torch_moved = bool(moved & {"torch", *(name for t in with_torch for name in t.published_as)})
    chosen, alike = {}, defaultdict(list)
    for case in cases:
        simulation, test = case.simulation or Simulation(), case.id.partition("[")[0]
        if reason := _must_run(case, candidate, code):
            chosen[case.id] = reason
        elif simulation.unseen:
            # The kernels that torch generates can only change with torch or its own compiler.
            may_differ = torch_moved or any(not s.startswith("torch") for s in simulation.unseen)
            alike[Reason.UNSEEN, case.id if may_differ else test, ""].append(case.id)
        elif generated := generated_in(case):
            may_differ = torch_moved or not generated.isdisjoint(code.changed)
            alike[Reason.GENERATED, case.id if may_differ else test, ""].append(case.id)
        elif case.outcome in (Outcome.SKIPPED, Outcome.UNSUPPORTED):
            alike[Reason.SKIPPED, test, case.headline].append(case.id)
    chosen |= {ids[0]: reason for (reason, *_), ids in alike.items()}
    skipped = (ids for (reason, *_), ids in alike.items() if reason is Reason.SKIPPED)
    return chosen, {first: tuple(rest) for first, *rest in skipped if rest}


def _must_run(case: Case, record: Record, code: MachineCode) -> Reason | None:
    if case.outcome in RED:
        return Reason.FAILED
    if case.simulation and case.simulation.stopped:
        return Reason.STOPPED
    if case.outcome is Outcome.PASSED:  # It ran to its end, with all of its assertions.
        return None
    usages = record.usages[case.id].values()
    if case.id in code.overfull or not all(map(is_full, kernels_in(case, record))):
        return Reason.UNSEEN
    if any(usage.prebuilt or usage.unhooked or usage.imported_from for usage in usages):
        return Reason.UNSEEN
    if case.outcome is Outcome.COMPILED and not any(usage.skipped for usage in usages):
        return Reason.BUILT
    return None


def _cover(
    needs: Mapping[str, list[str]], chosen: Mapping[str, Reason], record: Record
) -> Iterator[str]:
    """Greedy set cover: yield the case that meets the most open needs, the cheapest of equals."""
    unmet = {need for need, ids in needs.items() if chosen.keys().isdisjoint(ids)}
    meets = defaultdict(set)
    for need in unmet:
        for case_id in needs[need]:
            meets[case_id].add(need)
    queue = [(-len(met), *_cost(record.results[case_id])) for case_id, met in meets.items()]
    heapq.heapify(queue)
    while unmet:
        minus_gain, seconds, case_id = heapq.heappop(queue)
        if (gain := len(meets[case_id] & unmet)) == -minus_gain:
            unmet -= meets[case_id]
            yield case_id
        elif gain:
            heapq.heappush(queue, (-gain, seconds, case_id))


def _cost(case: Case) -> tuple[float, str]:
    """Compiles are left out: whichever case needs a kernel first has paid for it."""
    return case.seconds.get(Phase.LAUNCH, 0), case.id


def _argument(case_id: str) -> str:
    """The id, or its test's if the record changed its parameters or a line cannot hold them."""
    test, _, parameters = case_id.partition("[")
    changed = selectable(case_id) != case_id or re.search(r"(?<![\w.])[.~]/|\] #\d+$", parameters)
    return test if changed or not case_id.isprintable() else case_id
