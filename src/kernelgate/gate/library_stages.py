"""Chooses a library's cases for the GPU, and joins its runs into one `LibraryRecord`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelgate.gate.gpu_cases import GpuCases, choose
from kernelgate.gate.machine_code import compare_code
from kernelgate.records import ROOT, Case, Record, kernels
from kernelgate.records.library_records import LibraryRecord
from kernelgate.records.model import SESSION
from kernelgate.records.outcomes import EVIDENCE, FAILURES, NO_ANSWER, Outcome, Phase
from kernelgate.records.text import count
from kernelgate.toolchains.torch_compile import GENERATED

_FAILED = FAILURES | {Outcome.FLAKY}
_SKIPS = (Outcome.SKIPPED, Outcome.UNSUPPORTED)


def cases_for_gpu(compiled: Record, ran: Sequence[Record] = ()) -> set[str]:
    """The cases that cover the kernels of a run without a GPU, and those that it could not follow.

    After the GPU's runs `ran`, the cases that can make up for one that went another way there.
    """
    if not ran:
        return set(_plan(compiled).cases)
    results = {id: case for record in ran for id, case in record.results.items()}
    further = {id for ids in _uncovered(compiled, ran).values() for id in ids}
    for first, rest in _plan(compiled).skipped_alike.items():
        if first in results and results[first].outcome not in _SKIPS:
            further.update(rest)
    return further - results.keys()


def join(start: LibraryRecord, compiled: Record | None, ran: Sequence[Record]) -> LibraryRecord:
    """Add to `start` the results of the run without a GPU and of the runs on one."""
    records = [compiled, *ran] if compiled else list(ran)
    whole = records[0]
    for later in records[1:]:
        whole = _overlaid(whole, later)
    passed = {each for r in ran for each in kernels.launched_and_passed(r, start.toolchain)}
    called = _called(whole, start.toolchain)
    simulated = (case for case in whole.cases if compiled and case is compiled.results.get(case.id))
    stops = {case.id: why for case in simulated if (why := _why_stopped(case))}
    failures = (c for c in whole.cases if c.outcome in _FAILED and not (c.xfail or c.id in stops))
    tests = [case for case in whole.cases if not case.subtest_of]
    notes = list(start.notes)
    if mended := [c for c in records[0].cases if _is_mended(c, whole)]:
        notes.append(f"{count(len(mended), 'case')} failed only without a GPU: {mended[0].id}")
    excused = Counter(c.id.partition("[")[0] for c in tests if c.outcome in _FAILED and c.xfail)
    if excused:
        notes.append(f"the library expects {count(excused.total(), 'case')} to fail")
    return replace(
        start,
        runs=tuple(replace(r.run, suites=None, sample=None) for r in records[: 1 + bool(compiled)]),
        outcomes=Counter(case.outcome.value for case in tests if not case.scope),
        sample=records[0].run.sample,
        kernels=len(called),
        kernels_passed=len(called & passed),
        failures=tuple(map(_brief, failures)),
        stops=tuple(Case(id, Outcome.ERROR, message=why) for id, why in stops.items()),
        skipped=Counter(case.id.partition("[")[0] for case in tests if case.outcome in _SKIPS),
        excused=excused,
        gaps=(*start.gaps, *_gaps(whole, start.toolchain), *_stage_gaps(compiled, ran)),
        notes=tuple(notes),
    )


def _plan(compiled: Record) -> GpuCases:
    return choose(compiled, compiled, compare_code(compiled, compiled), _called(compiled))


def _called(record: Record, toolchain: str | None = None) -> set[str]:
    """The digests of the kernels that cases call, apart from those that torch generates."""
    generated = {k.digest for case in record.cases for k in case.code if GENERATED.match(k.name)}
    called = (kernels.called_in(case, record, toolchain) for case in record.cases)
    return set[str]().union(*called) - generated


def _uncovered(compiled: Record, ran: Sequence[Record]) -> dict[str, list[str]]:
    """The kernels that the GPU has no answer for, each with its cases that have none either.

    A GPU may build other machine code than was predicted, and then all of a kernel's cases stand
    for that kernel. One case that fails is an answer.
    """
    passed = {digest for record in ran for digest in kernels.launched_and_passed(record)}
    outcomes = {case.id: case.outcome for record in ran for case in record.cases}
    uncovered = defaultdict(list)
    for digest, ids in _plan(compiled).kernels.items():
        if digest not in passed and not any(outcomes.get(id) in _FAILED for id in ids):
            for id in ids:
                if outcomes.get(id) is not Outcome.PASSED:
                    uncovered[digest].append(id)
    return uncovered


def _overlaid(earlier: Record, later: Record) -> Record:
    """The later result of each case. A skip, or no answer, does not replace a failure."""
    results = dict(earlier.results)
    for id, case in earlier.results.items():
        now = later.results.get(case.subtest_of or id)
        is_collected = case.scope and id in later.scopes and not now
        if is_collected or (case.subtest_of and now and now.outcome in EVIDENCE.keys() | _FAILED):
            del results[id]
    for id, case in later.results.items():
        hides = id in results and results[id].outcome in _FAILED
        if not hides or case.outcome in EVIDENCE.keys() | _FAILED:
            results[id] = case
    return Record(later.run, results, earlier.cut_off or later.cut_off)


def _why_stopped(case: Case) -> str | None:
    """Why a simulated case ended early. No kernel ran, so none can have hung."""
    if case.outcome is Outcome.HANG and case.phase is Phase.LAUNCH:
        return case.message
    return case.simulation.stopped if case.simulation and case.outcome not in _FAILED else None


def _is_mended(case: Case, whole: Record) -> bool:
    now = whole.results.get(case.id)
    return case.outcome in _FAILED and not case.xfail and not (now and now.outcome in _FAILED)


def _brief(case: Case) -> Case:
    kept = ("message", "scope", "subtest_of", "unchecked")
    return Case(case.id, case.outcome, **{name: getattr(case, name) for name in kept})


def _gaps(whole: Record, toolchain: str) -> Iterator[str]:
    if whole.cut_off:
        yield "a run ended in the middle of its record"
    if open_cases := [case for case in whole.cases if case.outcome in NO_ANSWER]:
        first = open_cases[0]
        what = "the run" if first.id in (ROOT, SESSION) else count(len(open_cases), "case")
        yield f"{what} gave no answer ({first.outcome}): {first.headline[:200] or first.id}"
    yield from kernels.unpinned_imports(whole, toolchain)
    yield from (kernels.describe_unhooked(*hook) for hook in sorted(kernels.unhooked(whole)))
    good = (case for case in whole.cases if case.outcome in EVIDENCE)
    if not any(kernels.called_in(case, whole, toolchain) for case in good):
        yield f"no case called a kernel of {toolchain} without failing"


def _stage_gaps(compiled: Record | None, ran: Sequence[Record]) -> Iterator[str]:
    if ran and not any(kernels.launched_and_passed(record) for record in ran):
        yield "no case passed and ran a kernel on a GPU"
    if not (compiled and ran):
        return
    for record in ran:
        one, other = compiled.run.toolchain, record.run.toolchain
        if one and other and one != other:
            yield f"the cases were compiled with {one}, and run with {other}"
    seen = {id for record in ran for id in (*record.results, *record.scopes)}
    if absent := sorted((cases_for_gpu(compiled) | cases_for_gpu(compiled, ran)) - seen):
        yield f"the GPU did not run {count(len(absent), 'chosen case')}, such as {absent[0]}"
    elif uncovered := list(_uncovered(compiled, ran).values()):
        yield f"the GPU did not run {count(len(uncovered), 'kernel')}, as of {uncovered[0][0]}"
