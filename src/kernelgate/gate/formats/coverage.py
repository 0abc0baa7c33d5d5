"""Says which kernels changed, and what a verdict rests on with a GPU and without one."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from kernelgate.gate.gpu_cases import moved_runtime
from kernelgate.gate.machine_code import has_full_digests
from kernelgate.gate.verdict import Comparison
from kernelgate.records.kernels import called_in, launched_and_passed
from kernelgate.records.model import MAX_KERNELS
from kernelgate.records.outcomes import Outcome
from kernelgate.records.simulated import describe_gaps
from kernelgate.records.text import count, tally


def facts(comparison: Comparison) -> Iterator[tuple[str, str]]:
    whole = comparison.all_cases
    if first := comparison.first_stage:
        yield "first stage", f"all cases, without a GPU: {'; '.join(tally(first.candidate.cases))}"
    if compares_code(whole):
        yield "machine code", _both_stages(first, comparison) if first else _one_stage(whole)
        if overfull := whole.code.overfull:
            more = (
                f"more kernels than the {MAX_KERNELS} that a record holds, which count as changed"
            )
            yield "note", f"{count(len(overfull), 'case')} may have {more}; first {overfull[0]}"
    yield from (("not followed", gap) for gap in describe_gaps(whole.candidate))
    if whole.is_first_stage and compares_code(whole) and (cases := whole.gpu_cases.cases):
        why = "; ".join(f"{n} {reason}" for reason, n in Counter(cases.values()).most_common())
        total = count(sum(not case.subtest_of for case in whole.candidate.cases), "case")
        yield "for the GPU", f"{len(cases):,} of {total} ({why})"
        if moved := moved_runtime(whole.baseline, whole.candidate):
            yield (
                "note",
                f"{', '.join(moved)} moved too, and can change what an identical kernel is given; "
                "the cases for the GPU check that with at least one for each toolchain",
            )


def compares_code(comparison: Comparison) -> bool:
    return has_full_digests(comparison.baseline) or has_full_digests(comparison.candidate)


def changed_kernels(comparison: Comparison) -> tuple[str, ...]:
    """A line for each name, the name with the most changed kernels first."""
    code, by_name = comparison.code, defaultdict(list)
    for digest in code.changed if compares_code(comparison) else ():
        by_name[code.name(digest)].append(digest)
    lines = []
    for name, digests in sorted(by_name.items(), key=lambda item: (-len(item[1]), item[0])):
        first, *rest = dict.fromkeys(case for each in digests for case in code.changed[each])
        more = f" and {len(rest)} more" if rest else ""
        lines.append(f"{name}: {count(len(digests), 'kernel')}, in {first}{more}")
    return tuple(lines)


def _one_stage(comparison: Comparison) -> str:
    identical, changed = len(comparison.code.identical), len(comparison.code.changed)
    return f"{count(identical, 'kernel')} identical on both sides; {changed:,} changed"


def _both_stages(first: Comparison, second: Comparison) -> str:
    code, ran = first.code, launched_and_passed(second.candidate)
    tests = (c for c in second.candidate.cases if c.outcome is Outcome.PASSED and not c.subtest_of)
    calls = (called_in(case, second.candidate) for case in tests)
    cases = count(sum(not code.changed.keys().isdisjoint(each) for each in calls), "case")
    parts = [f"{count(len(code.identical - ran), 'kernel')} identical and not run"]
    parts += [f"{len(also):,} identical and run"] if (also := code.identical & ran) else []
    parts += [f"{len(code.changed.keys() & ran):,} changed and run on the GPU in {cases}"]
    if missed := first.gpu_cases.kernels.keys() - ran:
        parts.append(f"{len(missed):,} changed and in no case that passed")
    if idle := code.changed.keys() - first.gpu_cases.kernels.keys() - ran:
        parts.append(f"{len(idle):,} changed and only built")
    return "; ".join(parts)
