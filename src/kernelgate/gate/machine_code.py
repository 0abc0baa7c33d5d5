"""Finds the candidate's kernels whose machine code is the baseline's, and those that changed."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from kernelgate.records.kernels import called_in, kernels_in
from kernelgate.records.model import MAX_KERNELS, Case, Record

#: The name of a kernel that has no code facts, such as one that a subprocess built.
UNNAMED = "(unnamed)"


@dataclass(frozen=True)
class MachineCode:
    """The candidate's kernels, by digest."""

    identical: frozenset[str]
    #: Each changed kernel, with the ids of the cases in which the baseline lacks it.
    changed: Mapping[str, tuple[str, ...]]
    names: Mapping[str, str]
    #: The cases with more kernels than a record holds. All of their kernels count as changed.
    overfull: tuple[str, ...]

    def name(self, digest: str) -> str:
        return self.names.get(digest, UNNAMED)


def is_full(digest: str) -> bool:
    """Whether the digest covers all that a launch depends on. A shorter one proves nothing."""
    return re.fullmatch("[0-9a-f]{32}", digest) is not None


def has_full_digests(record: Record) -> bool:
    return any(is_full(each) for case in record.cases for each in kernels_in(case, record))


def compare_code(baseline: Record, candidate: Record) -> MachineCode:
    """A kernel is identical if every case that has it had it on the baseline too."""
    tests = [case for case in candidate.cases if not case.subtest_of]
    called = {digest for case in tests for digest in called_in(case, candidate)}
    seen, changed, overfull = set[str](), defaultdict(list), []
    for new in tests:
        old = baseline.results.get(new.id)
        if is_overfull := _is_overfull(new):
            overfull.append(new.id)
        same_target = old and _target(old, baseline) == _target(new, candidate)
        built, calls = set[str](), set[str]()
        if old and same_target and not is_overfull:
            built, calls = kernels_in(old, baseline), called_in(old, baseline)
        new_calls = called_in(new, candidate)
        # A memoised build shows in whichever case comes first, so calls decide where there are any.
        for digest in sorted(new_calls | (kernels_in(new, candidate) - called)):
            seen.add(digest)
            if not (is_full(digest) and digest in (calls if digest in new_calls else built)):
                changed[digest].append(new.id)
    names = {code.digest: code.name for case in tests for code in case.code if code.digest}
    cases = {digest: tuple(ids) for digest, ids in changed.items()}
    return MachineCode(frozenset(seen - changed.keys()), cases, names, tuple(overfull))


def _is_overfull(case: Case) -> bool:
    usages = (case.toolchains or {}).values()
    return len(case.code) > MAX_KERNELS or any(len(u.kernels) >= MAX_KERNELS for u in usages)


def _target(case: Case, record: Record) -> str | None:
    return case.target or record.run.target
